import { dollarQuoted } from '../database/schema.ts';

/** The end of an addition that creates tables. */
export function grantLikeOperations(s: string, tables: readonly string[]): string {
  return `-- Whoever may use the operations may use the new tables, so an upgrade needs no new grant.
declare granted record;
begin
  for granted in
    select privilege_type, case grantee when 0 then 'public' else grantee::regrole::text end as role
    from pg_class, aclexplode(relacl)
    where oid = ${dollarQuoted(`${s}.operations`)}::regclass and privilege_type in ('SELECT', 'INSERT', 'UPDATE', 'DELETE')
  loop
    execute 'grant ' || granted.privilege_type || ${dollarQuoted(` on ${tables.map((name) => `${s}.${name}`).join(', ')} to `)} || granted.role;
  end loop;
end;`;
}
