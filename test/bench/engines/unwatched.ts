export { default } from './cyclone.js';
