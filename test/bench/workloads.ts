// Generates the traffic from a seed. Markers let the sink verify that each side removed the secrets and lost no data.
import { toAttributes, DEFINITIONS, createRequest } from '../support/otlp.js';
import { type Random, createSeededRandom } from '../support/random.js';
import { sampleTools, generateText, createToolPool } from './tool-sets.js';

/** The first marker is in every record, and the second in the first and last tool's name. Both must reach the sink. */
export const PRESERVED_MARKERS = ['bench.record', 'kept_'];
/** In the first and last tool's description and schema, and in each secret. This marker must not reach the sink. */
export const SECRET = 'CANARY';
/** A placeholder that is overwritten before each send, if a workload has more tool sets than its requests contain. */
export const STAMP = 'STAMP00000000';

export interface Workload {
  signal: 'traces' | 'logs';
  /** Selects the Collector's processors in collector-jobs.yaml. */
  job: 'text' | 'structured' | 'copies' | 'redact' | 'none';
  spans: number;
  attributes(factory: AttributeFactory, index: number): object;
  /** Returns the number that is written into `STAMP` for the tool set with the sequence number `serial`. */
  stamp?(serial: number, random: Random): number;
}

const json = JSON.stringify;

class AttributeFactory {
  private readonly sets = new Map<string, any[]>();

  constructor(
    readonly random: Random,
    private readonly pool: any[],
  ) {}

  /** Returns a random one of `distinct` cached tool sets, each with `count` tools. */
  getTools(count: number, distinct = 8) {
    const id = `${count}/${this.random.nextInt(distinct)}`;
    if (!this.sets.has(id)) {
      const tools = sampleTools(this.random, this.pool, count);
      for (const [index, stamp] of [
        [0, ''],
        [count - 1, STAMP],
      ] as const) {
        const { name, description, parameters } = tools[index];
        tools[index] = {
          ...tools[index],
          name: PRESERVED_MARKERS[1] + name,
          description: `${description} ${SECRET} ${stamp}`,
          parameters: { ...parameters, title: SECRET },
        };
      }
      this.sets.set(id, tools);
    }
    return this.sets.get(id)!;
  }

  createModelCall() {
    const { nextInt } = this.random;
    return {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': 'openai',
      'gen_ai.request.model': 'gpt-4o-mini',
      'gen_ai.usage.input_tokens': nextInt(9000),
      'gen_ai.usage.output_tokens': nextInt(900),
    };
  }

  createHttpCall() {
    const { nextInt, pick, bytes } = this.random;
    return {
      'http.request.method': pick(['GET', 'POST']),
      'http.route': '/api/orders/:id',
      'url.path': `/api/orders/${nextInt(1e6)}`,
      'url.scheme': 'https',
      'http.response.status_code': pick([200, 200, 404]),
      'server.address': 'orders.shop.internal',
      'server.port': 8443,
      'user_agent.original': 'Mozilla/5.0 (X11; Linux x86_64)',
      'session.id': bytes(8).toString('hex'),
    };
  }

  createMessages(bytes: number, extra = '') {
    const roles = ['system', 'user', 'assistant', 'user', 'assistant', 'user'];
    return roles.map((role, index) => ({
      role,
      parts: [{ type: 'text', content: generateText(this.random, bytes / 6 - 70) + (index === 3 ? extra : '') }],
    }));
  }
}

const createAgentAttributes = (distinct: number) => (factory: AttributeFactory) => ({
  ...factory.createModelCall(),
  [DEFINITIONS]: json(factory.getTools(40, distinct)),
});

export const WORKLOADS: Record<string, Workload> = {
  agent: { signal: 'traces', job: 'text', spans: 50, attributes: createAgentAttributes(8) },
  structured: {
    signal: 'logs',
    job: 'structured',
    spans: 50,
    attributes: (factory) => ({ ...factory.createModelCall(), [DEFINITIONS]: factory.getTools(40) }),
  },
  mixed: {
    signal: 'traces',
    job: 'text',
    spans: 512,
    attributes: (factory, index) =>
      index % 5 === 0
        ? { ...factory.createModelCall(), [DEFINITIONS]: json(factory.getTools(10)) }
        : factory.createHttpCall(),
  },
  copies: {
    signal: 'traces',
    job: 'copies',
    spans: 12,
    attributes(factory) {
      const tools = factory.getTools(40);
      return {
        'llm.model_name': 'gpt-4o-mini',
        'input.value': json({ model: 'gpt-4o-mini', input: factory.createMessages(2000), tools }),
        'llm.invocation_parameters': json({ model: 'gpt-4o-mini', temperature: 0.2, tools }),
        ...Object.fromEntries(tools.map((tool, index) => [`llm.tools.${index}.tool.json_schema`, json(tool)])),
        'output.value': json({
          id: factory.random.bytes(12).toString('hex'),
          output: generateText(factory.random, 400),
          tools,
        }),
      };
    },
  },
  chat: {
    signal: 'traces',
    job: 'none',
    spans: 256,
    attributes: (factory) => ({
      ...factory.createModelCall(),
      'gen_ai.input.messages': json(factory.createMessages(4096)),
    }),
  },
  redact: {
    signal: 'traces',
    job: 'redact',
    spans: 256,
    attributes(factory, index) {
      const secrets = [` ${SECRET}@example.com`, ` sk-${SECRET}${factory.random.bytes(16).toString('hex')}`];
      return {
        ...factory.createModelCall(),
        'gen_ai.input.messages': json(
          factory.createMessages(4096, index % 4 === 0 ? factory.random.pick(secrets) : ''),
        ),
      };
    },
  },
  cold: { signal: 'traces', job: 'text', spans: 50, attributes: createAgentAttributes(200), stamp: (serial) => serial },
  novel: {
    signal: 'traces',
    job: 'text',
    spans: 50,
    attributes(factory) {
      const tools = factory
        .getTools(40, 200)
        .map((tool) => ({ ...tool, parameters: { ...tool.parameters, $comment: STAMP } }));
      return { ...factory.createModelCall(), [DEFINITIONS]: json(tools) };
    },
    stamp: (serial) => serial,
  },
  plain: { signal: 'traces', job: 'none', spans: 512, attributes: (factory) => factory.createHttpCall() },
  // About 2,000 tool sets in random order, 80 MB in total, which exceeds the cache size.
  churn: {
    signal: 'traces',
    job: 'text',
    spans: 50,
    attributes: createAgentAttributes(8),
    stamp: (_, random) => random.nextInt(250),
  },
};

/**
 * Generates requests with `spans` records each. There are enough distinct requests that no side can reuse a single
 * result, and that the data does not fit in the processor's cache.
 */
export function generateRequests(
  workload: Workload,
  spans: number,
  { seed, toolsets }: { seed: number; toolsets?: string },
) {
  const random = createSeededRandom(seed);
  const factory = new AttributeFactory(random, createToolPool(random, toolsets));
  let index = 0;
  const createRecord = () => {
    const time = 1_800_000_000_000_000_000n + BigInt(random.nextInt(1e9));
    const common = {
      traceId: random.bytes(16),
      spanId: random.bytes(8),
      attributes: toAttributes({ [PRESERVED_MARKERS[0]]: true, ...workload.attributes(factory, index++) }),
    };
    return workload.signal === 'logs'
      ? { ...common, timeUnixNano: `${time}`, eventName: 'gen_ai.client.inference.operation.details' }
      : { ...common, name: 'call', kind: 3, startTimeUnixNano: `${time}`, endTimeUnixNano: `${time + 5_000_000n}` };
  };
  const resource = {
    'service.version': '1.4.2',
    'telemetry.sdk.language': 'nodejs',
    'k8s.pod.name': 'shop-7d9f8-x2x4z',
  };
  return Array.from({ length: Math.max(2, Math.ceil(200 / spans)) }, () =>
    createRequest(workload.signal, Array.from({ length: spans }, createRecord), { resource }),
  );
}
