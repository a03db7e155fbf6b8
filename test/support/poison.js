// Loaded before the program: overwrites each buffer as it goes back to the pool.
import { BufferPool } from '../../dist/receiver/memory/buffer-pool.js';

const { release } = BufferPool.prototype;
BufferPool.prototype.release = function (buffer) {
  release.call(this, buffer.fill('POISON'));
};
