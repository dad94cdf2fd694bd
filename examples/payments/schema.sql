create table if not exists orders (
  id    text primary key,
  state text not null
);

create table if not exists stock (
  product   text    primary key,
  available integer not null
);
