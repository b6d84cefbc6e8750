// Runs a TypeScript program of this repo in this process: node scripts/run.js <file> [arguments]
import { pathToFileURL } from 'node:url';
import { bundle } from './bundle.js';

const [file] = process.argv.splice(2, 1);
if (file === undefined) throw new Error('Usage: node scripts/run.js <file> [arguments]');

await import(pathToFileURL(await bundle(file)).href);
