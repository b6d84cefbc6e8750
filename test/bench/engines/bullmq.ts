import { createPostgresBackend, setDefaultBackendFactory } from 'bullmq';
import type { OpenEngine } from '../engine.js';
import openBullMq from './bullmq-redis.js';

const open: OpenEngine = (setup) => {
  setDefaultBackendFactory(createPostgresBackend);
  return openBullMq(setup, { connectionString: setup.url, migrate: true });
};

export default open;
