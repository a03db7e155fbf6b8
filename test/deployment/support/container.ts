// Emulates a container engine with private namespaces. The process has its own network, /etc/hosts and read-only root,
// and is PID 1, so it can use its production ports and paths without changing the host.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { createTempDirectory } from '../../support/sidecar.js';
import { bridge } from './bridge.js';
import { BWRAP, IMAGE_NODE, startProgram, registerStop } from './programs.js';

/** The address at which other pods would reach this pod. A listener on 127.0.0.1 is not reachable there. */
export const POD_IP = '127.0.0.2';

/** The base image consists of the host's system directories and the Dockerfile's Node version. */
export const BASE_PATH = `${IMAGE_NODE}/bin:/usr/bin:/bin`;
export const BASE_MOUNTS = [
  ...['/usr', '/bin', '/lib', '/lib64', IMAGE_NODE].flatMap((path) => ['--ro-bind-try', path, path]),
  ...['--dev', '/dev', '--proc', '/proc', '--unshare-user', '--unshare-pid', '--die-with-parent'],
];

export interface ContainerSpec {
  command: string[];
  env: Record<string, string>;
  user: string;
  mounts: { from: string; to: string; writable?: boolean }[];
  /** For each `name:port` that the process may connect to, the host ports that receive the connections. */
  peers?: Record<string, number[]>;
}

async function createNetwork() {
  const script = join(import.meta.dirname, 'bridge.js');
  const isolation = ['--unshare-user', '--unshare-net', '--die-with-parent', '--dev-bind', '/', '/'];
  const { child } = startProgram(BWRAP, [...isolation, process.execPath, script], {
    stdio: ['pipe', 'pipe', 'pipe', 'ipc'],
  });
  const [pid] = await once(child, 'message');
  const directory = createTempDirectory();
  let socketCount = 0;

  /** Forwards connections between the address `inside` the namespace and the host address `outside`. */
  async function createBridge(direction: 'in' | 'out', inside: object, outside: object) {
    const socket = { path: join(directory, `${socketCount++}.sock`) };
    child.send(direction === 'in' ? { from: socket, to: inside } : { from: inside, to: socket });
    await once(child, 'message');
    const server = await (direction === 'in' ? bridge(outside, socket) : bridge(socket, outside));
    registerStop(() => server.close());
    return server.address() as AddressInfo;
  }
  return { createBridge, nsenterArgs: ['--target', String(pid), '--user', '--net', '--preserve-credentials'] };
}

export async function startContainer({ command, env, user, mounts, peers = {} }: ContainerSpec) {
  const network = await createNetwork();
  const hosts: string[] = [];
  for (const [peer, ports] of Object.entries(peers)) {
    const [name, port] = peer.split(':');
    for (const realPort of ports) {
      const host = `127.0.1.${hosts.length + 1}`;
      hosts.push(`${host} ${name}\n`);
      await network.createBridge('out', { host, port: Number(port) }, { host: '127.0.0.1', port: realPort });
    }
  }
  const etc = createTempDirectory({
    hosts: hosts.join(''),
    'host.conf': 'multi on\n',
    'nsswitch.conf': 'hosts: files\n',
  });
  const [uid, gid] = user.split(':');
  const sandbox = [
    ...BASE_MOUNTS,
    ...['--bind', etc, '/etc'],
    ...mounts.flatMap(({ from, to, writable }) => [writable ? '--bind' : '--ro-bind', from, to]),
    ...['--remount-ro', '/etc', '--remount-ro', '/', '--uid', uid, '--gid', gid, '--as-pid-1', '--info-fd', '3'],
  ];
  const running = startProgram('nsenter', [...network.nsenterArgs, BWRAP, ...sandbox, ...command], {
    env: { PATH: BASE_PATH, ...env },
    stdio: Array(4).fill('pipe'),
  });
  const { 'child-pid': pid }: any = await json(running.child.stdio[3] as any);
  await running.waitFor(() => running.output().includes('toolsieve started'));

  return {
    ...running,
    /** Makes the container's `port` reachable from the host, and returns the `host:port` to connect to. */
    async publish(port: number, host = POD_IP, listenAddress = { host: '127.0.0.1', port: 0 }) {
      return `${listenAddress.host}:${(await network.createBridge('in', { host, port }, listenAddress)).port}`;
    },
    readMemoryMiB: (field: 'VmRSS' | 'VmHWM') =>
      Math.round(Number(RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024),
    /** Sends `signal` to the container's process and resolves to the exit code. */
    stop(signal: NodeJS.Signals = 'SIGTERM') {
      process.kill(pid, signal);
      return running.exited;
    },
  };
}
