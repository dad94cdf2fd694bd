create table if not exists checkouts (
  id    text    primary key,
  total numeric not null
);
