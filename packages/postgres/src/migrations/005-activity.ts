/** What finds the decisions about one operation, message, outbox entry or incident. See admin/activity.ts. */
export const ACTIVITY = [
  { name: 'actions_operation', sql: (s: string): string => `alter table ${s}.actions add operation_id bigint;` },
  {
    name: 'actions_by_operation',
    index: (s: string): string => `on ${s}.actions (operation_id) where operation_id is not null`,
  },
  {
    name: 'actions_by_terms',
    index: (s: string): string => `on ${s}.actions using gin ((terms::jsonb) jsonb_path_ops)`,
  },
  {
    name: 'action_messages_subjects',
    sql: (s: string): string => `
alter table ${s}.action_messages add operation_id bigint;
create index on ${s}.action_messages (custody_id, action_id);
create index on ${s}.action_messages (operation_id) where operation_id is not null;`,
  },
  {
    name: 'pauses_also',
    sql: (s: string): string => `
-- Who else has paused it since, as a list of { by, reason, since }.
alter table ${s}.pauses add also jsonb;`,
  },
];
