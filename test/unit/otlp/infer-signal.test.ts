import { expect, test } from 'vitest';
import { inferProtobufSignal } from '../../../src/otlp/infer-signal.js';

test('infers logs for a record with only a body and the empty ids that the Collector writes', () => {
  const record = Buffer.from('2a030a0161' + '4a00' + '5200', 'hex');
  const wrapInField = (field: number, inner: Buffer) => Buffer.concat([Buffer.of(field * 8 + 2, inner.length), inner]);
  expect(inferProtobufSignal(wrapInField(1, wrapInField(2, wrapInField(2, record))))).toBe('logs');
});
