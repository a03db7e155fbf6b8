// An application for `toolsieve check --` to run. Usage: agent.ts PROTOCOL [TOOLS]. No argument sets the endpoint.
import type { Protocol } from '../../../src/config/settings.js';
import { startSdk } from '../../support/js-sdk.js';

const [protocol, tools] = process.argv.slice(2);
const sdk = await startSdk({ protocol: protocol as Protocol });
sdk.tracer.startSpan('chat', { attributes: { 'gen_ai.tool.definitions': tools } }).end();
await sdk.shutdown();
console.log('The agent is done.');
