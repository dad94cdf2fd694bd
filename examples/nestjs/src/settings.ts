export function setting(name: 'DATABASE_URL' | 'QUEUE_URL'): string {
  const value = process.env[name];
  if (!value) throw new Error(`Set ${name}.`);
  return value;
}
