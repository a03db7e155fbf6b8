export const PROTOBUF_TYPE = 'application/x-protobuf';
export const JSON_TYPE = 'application/json';

/** Returns the content type in lowercase, without its parameters. */
export const getMediaType = (headers: { 'content-type'?: string }): string | undefined =>
  headers['content-type']?.split(';', 1)[0]!.trim().toLowerCase();

export const isGrpc = (headers: { 'content-type'?: string }): boolean =>
  !!headers['content-type']?.startsWith('application/grpc');
