// Reads the Dockerfile and replays it without a container engine. An unsupported instruction is an error.
import { cpSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { createTempDirectory } from '../../support/sidecar.js';
import { BASE_MOUNTS, BASE_PATH } from './container.js';
import { BWRAP, ROOT, runProgram } from './programs.js';

/** Returns the lines of `file`, excluding blank lines and comments. */
const readLines = (file: string) =>
  readFileSync(join(ROOT, file), 'utf8')
    .split('\n')
    .filter((line) => line && !line.startsWith('#'));

const INSTRUCTIONS = readLines('Dockerfile').map((line) => /^(\w+) (.*)$/.exec(line)!.slice(1));

const finalStage = INSTRUCTIONS.slice(INSTRUCTIONS.findLastIndex(([name]) => name === 'FROM'));
/** Returns the arguments of the last instruction `name` in the final stage. */
const getInstruction = (name: string) => finalStage.findLast(([other]) => other === name)![1];

/** The image configuration that a container engine would read. */
export const IMAGE = {
  base: getInstruction('FROM'),
  user: getInstruction('USER'),
  volume: getInstruction('VOLUME'),
  ports: getInstruction('EXPOSE').split(' ').map(Number),
  entrypoint: JSON.parse(getInstruction('ENTRYPOINT')) as string[],
  cmd: JSON.parse(getInstruction('CMD')) as string[],
  env: Object.fromEntries(
    getInstruction('ENV')
      .split(' ')
      .map((pair) => pair.split('=')),
  ),
};

/** Copies the files that .dockerignore allows to a temporary directory, and returns its path. */
function buildContext() {
  const [first, ...allowed] = readLines('.dockerignore');
  if (first !== '*' || allowed.some((line) => !line.startsWith('!'))) throw new Error('Expected an allow-list');
  const context = createTempDirectory();
  for (const line of allowed) cpSync(join(ROOT, line.slice(1)), join(context, line.slice(1)), { recursive: true });
  return context;
}

/** Executes the Dockerfile's instructions, and returns the directory that contains the last stage's files. */
export async function replayBuild() {
  const context = buildContext();
  const stages: Record<string, string> = {};
  let [root, workdir] = ['', '/'];
  // npm uses the host's registry settings, certificates and cache.
  const npmMounts = ['--ro-bind', '/etc', '/etc', '--bind', homedir(), homedir(), '--tmpfs', '/tmp'];
  const env = { ...process.env, PATH: BASE_PATH, NODE_ENV: undefined };

  for (const [name, text] of INSTRUCTIONS) {
    const words = text.split(' ');
    if (name === 'FROM') {
      [root, workdir] = [(stages[words.at(-1)!] = createTempDirectory()), '/'];
    } else if (name === 'WORKDIR') {
      mkdirSync(join(root, (workdir = text)), { recursive: true });
    } else if (name === 'COPY') {
      const from = words[0].startsWith('--from=') ? stages[words.shift()!.slice('--from='.length)] : context;
      const target = join(root, resolve(workdir, words.pop()!));
      for (const source of words.map((word) => join(from, word))) {
        const to = text.endsWith('/') && statSync(source).isFile() ? join(target, basename(source)) : target;
        cpSync(source, to, { recursive: true, verbatimSymlinks: true });
      }
    } else if (name === 'RUN') {
      await runProgram(
        BWRAP,
        ['--bind', root, '/', ...npmMounts, ...BASE_MOUNTS, '--chdir', workdir, 'sh', '-c', text],
        { env },
      );
    } else if (!['VOLUME', 'ENV', 'USER', 'EXPOSE', 'ENTRYPOINT', 'CMD'].includes(name)) {
      throw new Error(`Cannot replay ${name}`);
    }
  }
  return root;
}
