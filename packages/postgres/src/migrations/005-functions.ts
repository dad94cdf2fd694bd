import { dollarQuoted } from '../database/schema.ts';

/** Each raises, so that a COMMIT sent right behind them can only roll back. */
export function format5Functions(s: string): string {
  return `
-- The fence of onFailure. The attempts that onFailure itself took are not the operation's.
create function ${s}.end_failure(began_by text, id bigint, fence integer, owner uuid, handled text, awaits boolean)
returns void language plpgsql set enable_seqscan = off as ${dollarQuoted(`
begin
  if current_setting('quittance.owner', true) is distinct from began_by then
    raise exception 'this is not the transaction that the owner began' using errcode = 'QT001';
  end if;
  perform from ${s}.operations o where o.id = end_failure.id for no key update;
  with ended as (
    update ${s}.operations o
       set state = 'terminal-failure', owner = null, reason = o.failure ->> 'reason', deferred_since = null,
           attempts = (o.failure ->> 'attempts')::int, on_failure_at = clock_timestamp(),
           handled = end_failure.handled, awaits_publication = awaits and end_failure.handled is not null,
           retained_until = greatest(o.retained_until, clock_timestamp() + o.retention_ms * interval '1 millisecond')
     where o.id = end_failure.id and o.state = 'reserved' and o.fence = end_failure.fence and o.owner = end_failure.owner
       and o.failure is not null
       and not exists (select from ${s}.calls k where k.operation_id = o.id and k.result is distinct from 'not-applied')
    returning o.id, o.fence, o.handled
  )
  insert into ${s}.transitions (operation_id, fence, kind, reason)
  select e.id, e.fence, case when e.handled is null then 'terminal' else 'compensated' end,
         coalesce(e.handled, 'Its onFailure committed, and left it to a person.')
    from ended e;
  if not found then
    raise exception 'a reservation has ended or been taken over' using errcode = 'QT002';
  elsif current_setting('synchronous_commit') = 'off' then
    perform set_config('synchronous_commit', 'on', true);
  end if;
end
`)};

create function ${s}.raise_unless(holds boolean, refusal text) returns boolean language plpgsql as ${dollarQuoted(`
begin
  if not holds then
    raise exception '%', refusal using errcode = 'QT003';
  end if;
  return true;
end
`)};`;
}
