import { expect, it } from 'vitest';
import { consumerAttributes } from '../../src/observe/attributes.ts';

it.each([
  ['group', 'messaging.consumer.group.name'],
  ['subscription', 'messaging.destination.subscription.name'],
])("names a source's %s in telemetry, where it has one", (field, attribute) => {
  expect(consumerAttributes('orders', { [field]: 'billing' })[attribute]).toBe('billing');
  expect(Object.keys(consumerAttributes('orders', {}))).not.toContain(attribute);
});
