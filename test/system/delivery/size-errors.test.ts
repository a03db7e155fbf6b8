// Back ends report an oversized request under statuses that otherwise mean an outage, a rate limit or invalid data.
import { afterAll, describe, test } from 'vitest';
import { ACCEPTED } from '../../../src/otlp/outcome.js';
import { generateNames, getRecordNames, setUpDelivery } from '../../support/delivery.js';
import { cleanUp, waitUntil } from '../../support/sidecar.js';

afterAll(cleanUp);

const MAX_BYTES = 5000;
const NAMES = generateNames(40);

const BACK_ENDS = [
  {
    name: 'Loki',
    codes: { grpc: 14, 'http/protobuf': 503 },
    sizeError: 'rpc error: code = ResourceExhausted desc = grpc: received message larger than max (41000 vs. 5000)',
    rateLimit:
      "Ingestion rate limit exceeded for user a (limit: 5000 bytes/sec) while attempting to ingest '40' lines totaling '41000' bytes",
  },
  {
    name: 'Mimir',
    codes: { grpc: 8, 'http/protobuf': 429 },
    sizeError:
      'the request has been rejected because the tenant exceeded the ingestion burst size limit, set to 4, with 40 items.',
    rateLimit:
      'the request has been rejected because the tenant exceeded the ingestion rate limit, set to 50 items/s with a maximum allowed burst of 50. ' +
      'To adjust the related per-tenant limits, configure -distributor.ingestion-rate-limit and -distributor.ingestion-burst-size',
  },
  {
    name: 'Tempo',
    codes: { grpc: 3, 'http/protobuf': 400 },
    sizeError:
      'RATE_LIMITED: batch size (41000 bytes) exceeds ingestion limit (local: 5000 bytes/s, global: 0 bytes/s, burst: 5000 bytes)',
    rateLimit:
      'RATE_LIMITED: ingestion rate limit (local: 50000 bytes/s, global: 0 bytes/s, burst: 50000 bytes) exceeded while adding 41000 bytes',
  },
];

describe.concurrent.for(['grpc', 'http/protobuf'] as const)('%s', (protocol) => {
  test.for(BACK_ENDS)('the size error of $name causes a split', async ({ codes, sizeError }, context) => {
    const respond = ({ body }) => (body.length > MAX_BYTES ? { code: codes[protocol], message: sizeError } : undefined);
    // Without a spool, only an immediate split can deliver the batch.
    const { send, getDeliveredNames } = await setUpDelivery(context, {
      protocol,
      spool: 'off',
      downstream: { respond },
    });
    context.expect(await send(NAMES, { size: 1000 })).toEqual(ACCEPTED);
    context.expect(getDeliveredNames().sort()).toEqual(NAMES.toSorted());
  });

  test.for(BACK_ENDS)(
    'the rate limit of $name causes a retry of the complete batch',
    async ({ rateLimit }, context) => {
      let requestCount = 0;
      const respond = () =>
        requestCount++ === 0 ? { fail: 'throttled', retryAfterMs: 0, message: rateLimit } : undefined;
      const { send, downstream } = await setUpDelivery(context, { protocol, downstream: { respond } });
      context.expect(await send(NAMES, { size: 1000 })).toEqual(ACCEPTED);
      await waitUntil(() => downstream.accepted.length > 0);
      context.expect(downstream.requests.map(getRecordNames)).toEqual([NAMES, NAMES]);
    },
  );
});
