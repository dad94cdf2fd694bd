import kafkajs, { type AclOperationTypes, type AclResourceTypes } from 'kafkajs';
import { expect } from 'vitest';
import type { Topic } from './topic.ts';

/** Grants the test user an operation on the topic, or on the group of its name. */
export async function allow(topic: Topic, resourceType: AclResourceTypes, operation: AclOperationTypes): Promise<void> {
  const rule = {
    resourceType,
    operation,
    resourceName: topic.name,
    resourcePatternType: kafkajs.ResourcePatternTypes.LITERAL,
    principal: 'User:test',
    host: '*',
    permissionType: kafkajs.AclPermissionTypes.ALLOW,
  };
  await topic.admin(async (admin) => {
    await admin.createAcls({ acl: [rule] });
    await expect.poll(async () => (await admin.describeAcls(rule)).resources).toHaveLength(1);
  });
}
