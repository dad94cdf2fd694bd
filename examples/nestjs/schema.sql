create table products (id text primary key, stock integer not null);

-- The reference has no unique key, so a repeat would show.
create table orders (id serial primary key, reference text not null, product text not null, quantity integer not null);

-- The orders that have been handled, by which the old consumer knows a duplicate.
create table inbox (id text primary key);
