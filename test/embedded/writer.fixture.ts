// Commits numbered rows for ever, and prints each number once it is committed.
import { embedded } from 'nestjs-cyclone/embedded';
import pg from 'pg';

const client = new pg.Client(embedded(process.env.DIRECTORY).poolConfig);
await client.connect();
for (let n = 1; ; n++) {
  await client.query('INSERT INTO items VALUES ($1)', [n]);
  console.log(`committed ${n}`);
}
