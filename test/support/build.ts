import { execSync } from 'node:child_process';

/** Builds dist/ once per test run, for the tests that spawn the CLI. */
export default function buildProject() {
  // Each Vitest project evaluates this module again, so a module variable would not prevent a second build.
  if (!process.env.TOOLSIEVE_TEST_BUILT) execSync('npm run --silent build', { stdio: 'inherit' });
  process.env.TOOLSIEVE_TEST_BUILT = '1';
}
