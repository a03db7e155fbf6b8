// Checks the links from the alert rules to the troubleshooting page.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';

const readText = (path: string) => readFileSync(path, 'utf8');
const rules = parse(readText('config/monitoring/alerts.yaml')).groups.flatMap((group) => group.rules);

test.each<any>(rules)('the runbook_url of $alert resolves to its entry', ({ alert, annotations }) => {
  const [path, anchor] = annotations.runbook_url.split('#');
  expect(anchor).toBe(alert.toLowerCase());
  const entry = readText(path)
    .split(/^#+ /m)
    .find((section) => section.startsWith(`${alert}\n`));
  expect(entry).toMatch(/\*\*Confirm\.\*\*[^]+\*\*Fix\.\*\*/);
});

test('the troubleshooting page names no alert that does not exist', () => {
  const names = readText('docs/troubleshooting.md').match(/Toolsieve\w+/g);
  expect(new Set(names)).toEqual(new Set(rules.map(({ alert }) => alert)));
});
