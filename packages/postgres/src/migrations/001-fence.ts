import { dollarQuoted } from '../database/schema.ts';

/**
 * The fence. It raises, so that a COMMIT sent right behind it can only roll back. There is one function for an
 * operation and one for many, because arrays would triple the cost of the first. The ids of many must be in order.
 */
export function fenceFunctions(s: string): string {
  const one = 'id bigint, fence integer, owner uuid, skipped text, effect_id text, awaits boolean';
  const many = 'id bigint[], fence integer[], owner uuid[], skipped text[], effect_id text[], awaits boolean[]';
  return [
    fence(s, { name: 'confirm', takes: one, picks: 'confirm.id', count: '1', place: '' }),
    fence(s, {
      name: 'confirm_all',
      takes: many,
      picks: 'any(confirm_all.id)',
      count: 'cardinality(id)',
      place: '[width_bucket(o.id, confirm_all.id)]',
    }),
  ].join('\n\n');
}

interface Form {
  readonly name: string;
  readonly takes: string;
  readonly picks: string;
  readonly count: string;
  /** What follows an argument's name to give its value for operation `o`. */
  readonly place: string;
}

/** Its plan is cached, so it must be the one for a large table even if it is made while the table is small. */
function fence(s: string, { name, takes, picks, count, place }: Form): string {
  const given = (argument: string): string => `${name}.${argument}${place}`;
  const isOurs = `current_setting('quittance.owner', true) = began_by`;
  return `create function ${s}.${name}(began_by text, ${takes})
returns void language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off as ${dollarQuoted(`
declare
  confirmed integer;
begin
  update ${s}.operations o
     set state = 'effect-confirmed', owner = null, reason = null, review_since = null, effect_at = clock_timestamp(),
         skipped = ${given('skipped')}, awaits_publication = ${given('awaits')},
         effect_id = coalesce(${given('effect_id')}, pg_current_xact_id()::text),
         retained_until = greatest(o.retained_until, clock_timestamp() + o.retention_ms * interval '1 millisecond')
   where o.id = ${picks} and o.state = 'reserved' and o.fence = ${given('fence')} and o.owner = ${given('owner')}
     and ${isOurs};
  get diagnostics confirmed = row_count;
  if confirmed = ${count} and current_setting('synchronous_commit') <> 'off' then
    return;
  elsif (${isOurs}) is not true then
    raise exception 'this is not the transaction that the owner began' using errcode = 'QT001';
  elsif confirmed <> ${count} then
    raise exception 'a reservation has ended or been taken over' using errcode = 'QT002';
  end if;
  perform set_config('synchronous_commit', 'on', true);
end
`)};`;
}
