import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

// Imports point down this list, never up.
const LAYERS = [
  ['cli'],
  ['runtime'],
  ['sidecar'],
  ['receiver', 'admin'],
  ['catalog'],
  ['delivery'],
  ['exporter'],
  ['telemetry', 'config'],
  ['processor'],
  ['tools', 'redact'],
  ['value'],
  ['policy'],
  ['conventions'],
  ['otlp'],
  ['json'],
  ['util'],
];

// These directories share a layer, and must not import from each other either.
const FORBIDDEN_SIBLINGS = { tools: ['redact'], redact: ['tools'] };

const layerRules = LAYERS.slice(1).flatMap((directories, index) =>
  directories.map((directory) => {
    const forbidden = [...LAYERS.slice(0, index + 1).flat(), ...(FORBIDDEN_SIBLINGS[directory] ?? [])];
    return {
      files: [`src/${directory}/**`],
      rules: { 'no-restricted-imports': ['error', { patterns: forbidden.map((name) => `**/../${name}/**`) }] },
    };
  }),
);

export default defineConfig(
  { ignores: ['dist', '.cache'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    files: ['src/**'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }] },
  },
  { files: ['test/**'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
  layerRules,
);
