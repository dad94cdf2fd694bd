/** Has the database refuse some of the ledger's writes. Gives the function that ends this. */
export async function refusing(shop, event = 'insert on operations', condition = `new.key = 'b'`, sqlState = '0A000') {
  await shop.ledger.query(`
    create function refuse() returns trigger language plpgsql as $$
    begin raise 'not on this server' using errcode = '${sqlState}'; end $$`);
  await shop.ledger.query(`
    create trigger refuse before ${event.replace(' on ', ` on ${shop.ledger.schema}.`)} for each row when (${condition})
    execute function refuse()`);
  return () => shop.ledger.query('drop function refuse cascade');
}
