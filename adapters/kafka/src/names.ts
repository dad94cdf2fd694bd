import { invalidOption } from '@quittance/core';

export function isTopicName(name: unknown): name is string {
  return typeof name === 'string' && /^(?!\.\.?$)[\w.-]{1,249}$/.test(name);
}

export function checkTopic(option: string, value: unknown): string {
  if (isTopicName(value)) return value;
  throw invalidOption(`${option} must be a topic's name: 1 to 249 letters, digits, dots, underscores and hyphens.`);
}

export function checkList(option: string, value: unknown, example: string): readonly unknown[] {
  if (Array.isArray(value) && value.length > 0) return value;
  throw invalidOption(`${option} must be a list of at least one, such as ['${example}'].`);
}
