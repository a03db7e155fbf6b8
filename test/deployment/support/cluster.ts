// A real kube-apiserver on a real etcd, with no nodes.
import { generateKeyPairSync } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createTempDirectory } from '../../support/sidecar.js';
import { ETCD, findFreePort, KUBE_APISERVER, KUBECTL, runProgram, startProgram } from './programs.js';

export async function startCluster() {
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const cwd = createTempDirectory({
    'accounts.pem': privateKey.export({ type: 'pkcs8', format: 'pem' }),
    'tokens.csv': 'test-token,admin,1,system:masters\n',
  });
  const [clientUrl, peerUrl] = [`http://127.0.0.1:${await findFreePort()}`, `http://127.0.0.1:${await findFreePort()}`];
  const etcdFlags = `--listen-client-urls=${clientUrl} --advertise-client-urls=${clientUrl}
    --listen-peer-urls=${peerUrl} --initial-advertise-peer-urls=${peerUrl} --initial-cluster=default=${peerUrl}`;
  startProgram(ETCD, etcdFlags.split(/\s+/), { cwd, env: {} });

  const port = await findFreePort();
  const flags = `--etcd-servers=${clientUrl} --bind-address=127.0.0.1 --secure-port=${port} --cert-dir=certs
    --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/24
    --token-auth-file=tokens.csv --authorization-mode=RBAC --disable-admission-plugins=ServiceAccount
    --service-account-issuer=test --service-account-key-file=accounts.pem
    --service-account-signing-key-file=accounts.pem`;
  const server = startProgram(KUBE_APISERVER, flags.split(/\s+/), { cwd, env: {} });

  const kubeconfig = join(cwd, 'kubeconfig');
  const cluster = { server: `https://127.0.0.1:${port}`, 'certificate-authority': join(cwd, 'certs/apiserver.crt') };
  writeFileSync(
    kubeconfig,
    JSON.stringify({
      clusters: [{ name: 'test', cluster }],
      users: [{ name: 'test', user: { token: 'test-token' } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      'current-context': 'test',
    }),
  );
  const runKubectl = (args: string, input?: object) =>
    runProgram(KUBECTL, args.split(' '), {
      cwd,
      env: { KUBECONFIG: kubeconfig, HOME: cwd },
      input: JSON.stringify(input),
    });
  await server.waitFor(() => server.output().includes('Serving securely') && runKubectl('get --raw /readyz'));
  return { runKubectl, kubeconfig };
}

/** Returns the manifest of the pod that a workload's controller would create. */
export const createPodManifest = ({ metadata, spec: { template } }, name = metadata.name) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { ...template.metadata, name },
  spec: template.spec,
});
