// Uses a database in memory, disconnects, and reports what would still keep the process alive.
import { embedded } from 'nestjs-cyclone/embedded';
import pg from 'pg';

const client = new pg.Client(embedded().poolConfig);
await client.connect();
await client.query('CREATE TABLE items AS SELECT 1 AS n');
await client.query('SELECT 1 / 0').catch(() => {});
await client.query('SELECT * FROM items');
await client.end();
console.log(`timers: ${process.getActiveResourcesInfo().filter((name) => name === 'Timeout').length}`);
