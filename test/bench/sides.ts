// The programs under test (the "sides"). Each is pinned to a dedicated core and exports to the same sink.
import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';
import { API_KEYS } from '../../src/redact/detectors/secrets/api-key.js';
import { findFreeAddresses, startCollector } from '../support/collector.js';
import { startSidecar } from '../support/sidecar.js';
import type { Workload } from './workloads.js';

export const PIN_TO_CORE = ['taskset', '-c', '0'];

export interface Setup {
  workload: Workload;
  protocol: 'grpc' | 'http/protobuf' | 'http/json';
  gzip: boolean;
  /** `host:port`. */
  sink: string;
  /** Sidecar only: overrides the workload's default policy. */
  policy?: object;
  /** Sidecar only: the sink of an additional exporter, named `second`. */
  secondSink?: string;
}

interface Side {
  pid: number;
  address: string;
  stop(): Promise<unknown>;
}

const resolveSibling = (name: string) => fileURLToPath(new URL(name, import.meta.url));

export const DETECTOR_POLICY = {
  redact: [{ name: 'secrets', detect: ['api_key', 'jwt', 'private_key', 'email', 'credit_card'], action: 'mask' }],
};

async function startToolsieveSide({ workload, protocol, gzip, sink, policy, secondSink }: Setup): Promise<Side> {
  const [first, second] = [sink, secondSink].map((address) => ({ endpoint: `http://${address}`, protocol }));
  const { child, grpc, http, stop } = await startSidecar(
    ['--spool', 'spool', ...(secondSink ? [] : ['--export', first.endpoint, '--protocol', protocol])],
    {
      config: secondSink && { exporters: { default: first, second } },
      policy: policy ?? (workload.job === 'redact' ? DETECTOR_POLICY : undefined),
      env: { OTEL_EXPORTER_OTLP_COMPRESSION: gzip ? 'gzip' : 'none' },
      wrapper: PIN_TO_CORE,
      nodeArgs: process.env.BENCH_NODE_ARGS?.split(' '),
    },
  );
  return { pid: child.pid!, address: protocol === 'grpc' ? grpc : http, stop };
}

async function startCollectorSide(
  { workload, protocol, gzip, sink }: Setup,
  job: string = workload.job,
): Promise<Side> {
  const [endpoint] = await findFreeAddresses(1);
  const processors = parse(readFileSync(resolveSibling('collector-jobs.yaml'), 'utf8'))[job];
  // RE2 does not support lookaround assertions.
  const apiKeys = API_KEYS.map((parts) => parts.join('').replace(/\(\?<?[!=][^()]*\)/g, ''));
  processors.redaction?.blocked_values.push(`\\b(?:${apiKeys.join('|')})`);
  // Without a queue the Collector acknowledges after the export, as the sidecar does.
  const common = {
    compression: gzip ? 'gzip' : 'none',
    sending_queue: { enabled: false },
    retry_on_failure: { enabled: false },
  };
  const exporters =
    protocol === 'grpc'
      ? { otlp_grpc: { ...common, endpoint: sink, tls: { insecure: true } } }
      : { otlp_http: { ...common, endpoint: `http://${sink}`, encoding: protocol === 'http/json' ? 'json' : 'proto' } };
  const protocols =
    protocol === 'grpc'
      ? { grpc: { endpoint, max_recv_msg_size_mib: 128 } }
      : { http: { endpoint, max_request_body_size: 128 << 20 } };
  const pipeline = { receivers: ['otlp'], processors: Object.keys(processors), exporters: Object.keys(exporters) };
  const { pid, stop } = await startCollector(
    {
      receivers: { otlp: { protocols } },
      processors,
      exporters,
      service: { pipelines: { [workload.signal]: pipeline } },
    },
    {
      wrapper: PIN_TO_CORE,
      args: ['--feature-gates=ottl.functions.enableLambda,pkg.ottl.functions.enableExperimental'],
      // A higher GOGC uses more memory to save CPU time, as the sidecar's GC tuning does.
      env: { GOGC: process.env.GOGC ?? '400' },
    },
  );
  return { pid, address: endpoint, stop };
}

/** Starts a Collector that deletes the whole attribute, which costs the least CPU time but loses the tool names. */
const startDeletingSide = (setup: Setup) => startCollectorSide(setup, `delete-${setup.workload.job}`);

export const SIDES = { toolsieve: startToolsieveSide, collector: startCollectorSide, deleting: startDeletingSide };

/** Returns the user and system CPU time of all threads of process `pid`. */
export function readCpuSeconds(pid: number) {
  const threads = readdirSync(`/proc/${pid}/task`).map((id) =>
    readFileSync(`/proc/${pid}/task/${id}/schedstat`, 'utf8'),
  );
  return threads.reduce((sum, stat) => sum + parseInt(stat), 0) / 1e9;
}
