create table if not exists balances (
  account text   primary key,
  cents   bigint not null
);
