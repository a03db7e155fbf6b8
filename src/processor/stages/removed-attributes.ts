// Keeps a message consistent after attributes were removed from it.
import type { Splicer } from '../../otlp/protobuf/splicer.js';
import { WireWriter } from '../../otlp/protobuf/wire-writer.js';
import { type FieldReader, VARINT } from '../../otlp/protobuf/wire.js';
import type { MessageContext } from '../context/message-context.js';

const ENTITY_REFS = 3;
const ID_KEYS = 3;
const DESCRIPTION_KEYS = 4;
const MAX_UINT32 = 0xffffffff;

/**
 * Removes `removedKeys` from the entity references of `resource`, which may only name attributes that exist. A
 * reference that loses one of its `id_keys` is removed entirely.
 */
function removeEntityKeys(resource: FieldReader, removedKeys: string[], splicer: Splicer): void {
  const removed = new Set(removedKeys);
  while (resource.next()) {
    if (resource.field !== ENTITY_REFS) continue;
    let hasIdentity = true;
    for (const key = resource.readMessage(); key.next();)
      if (key.field === ID_KEYS && removed.has(key.readText())) hasIdentity = false;
    if (!hasIdentity) {
      splicer.remove(resource);
      continue;
    }
    const growthBefore = splicer.growth;
    for (const key = resource.readMessage(); key.next();)
      if (key.field === DESCRIPTION_KEYS && removed.has(key.readText())) splicer.remove(key);
    splicer.resize(resource, growthBefore);
  }
}

/** Adds `removedKeys` to `dropped_attributes_count`, and removes them from a resource's entity references. */
export function recordRemovedAttributes(context: MessageContext, removedKeys: string[], splicer: Splicer): void {
  const { layout, end } = context;
  if (layout.name === 'Resource') removeEntityKeys(context.readFields(), removedKeys, splicer);
  if (!layout.droppedAttributes) return;
  const oldCount = context.findLastField(layout.droppedAttributes);
  const writer = new WireWriter(16);
  writer.writeTag(layout.droppedAttributes, VARINT);
  writer.writeVarint(Math.min((oldCount?.readUint() ?? 0) + removedKeys.length, MAX_UINT32));
  splicer.replace(oldCount?.fieldStart ?? end, oldCount?.valueEnd ?? end, writer.finish());
}
