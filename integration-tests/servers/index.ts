export { type Database, databaseAt, freshDatabase, lastingDatabase } from './database.ts';
export type { Address, Instance } from './definition.ts';
export { nativeServer, privateServer, server } from './server.ts';
