import { Buffer } from 'node:buffer';
import type { Header } from '../../ports/broker/delivery.ts';
import { type Content, isParsed } from '../content.ts';
import { textOf } from '../delivery-info.ts';
import { type Envelope, Fields, jsonIn, type Wrapped } from './envelope.ts';

const KIND = 'a CloudEvent';
const STRUCTURED = /^application\/cloudevents/i;
const JSON_TYPE = /^[^;]*[/+]json\s*(;|$)/i;
const TEXT_TYPE = /^text\/|^[^;]*[/+]xml\s*(;|$)/i;

/** Every way in which the specification's bindings name an attribute. */
const ATTRIBUTE = /^(?:ce[-_]|cloudevents[:_])([a-z\d]+)$/;
const CONTENT_TYPE = /^content-type$/i;
/** Where the content type is a property of the message, its adapter makes a header with a prefix. */
const CONTENT_TYPE_PROPERTY = /^[a-z]+-content-type$/;

interface Event {
  readonly attributes: Fields;
  readonly content: Content;
  readonly isText: boolean;
}

/** In both modes each attribute becomes a header such as `ce-type`, and the id is the source and the id together. */
export const cloudevents: Envelope = (message) => {
  const inHeaders = attributesIn(message.headers);
  // A structured event may repeat its attributes in headers.
  const saysStructured = message.headers.some(
    ([name, value]) => CONTENT_TYPE.test(name) && STRUCTURED.test(textOf(value)),
  );
  const isBinary = !saysStructured && 'specversion' in inHeaders;
  const { attributes, content, isText } = isBinary ? binary(message, inHeaders) : structured(message);
  if (attributes.text('specversion') !== '1.0') throw attributes.refusal('its specversion is not 1.0');
  attributes.text('type');
  return {
    content,
    headers: attributes.headers('ce-', ['data', 'data_base64']),
    // A source is a URI, and so has no space in it.
    id: `${attributes.text('source')} ${attributes.text('id')}`,
    occurredAt: attributes.optional('time') === undefined ? undefined : attributes.time('time'),
    declared: isText ? 'text' : undefined,
  };
};

function attributesIn(headers: readonly Header[]): Record<string, string> {
  const found: Record<string, string> = Object.create(null);
  for (const [header, value] of headers) {
    const [, name] = ATTRIBUTE.exec(header.toLowerCase()) ?? [];
    if (name === undefined) continue;
    if ((found[name] ?? textOf(value)) !== textOf(value))
      throw new Fields(KIND, found).refusal('its headers give one attribute two values');
    found[name] = textOf(value);
  }
  return found;
}

/** The bindings carry `datacontenttype` as the message's own content type. */
function binary({ content, headers }: Wrapped, inHeaders: Record<string, string>): Event {
  const named = (pattern: RegExp): Header | undefined => headers.findLast(([name]) => pattern.test(name));
  const header = named(CONTENT_TYPE) ?? named(CONTENT_TYPE_PROPERTY);
  const attributes = new Fields(KIND, { ...(header && { datacontenttype: textOf(header[1]) }), ...inHeaders });
  const isEmpty = content === null || (!isParsed(content) && content.length === 0);
  return { attributes, content: isEmpty ? { value: undefined } : content, isText: isTextual(attributes) };
}

function structured(message: Wrapped): Event {
  const { value, rounded } = jsonIn(message);
  if (Array.isArray(value))
    throw new Fields(KIND, {}).refusal('it is a batch. Have its producer send each event as a message of its own');
  const attributes = new Fields(KIND, value);
  const { data, data_base64: encoded } = attributes.all;
  if (encoded !== undefined && encoded !== null) {
    if (data !== undefined && data !== null) throw attributes.refusal('it has both data and data_base64');
    return { attributes, content: attributes.base64('data_base64'), isText: isTextual(attributes) };
  }
  const isText =
    typeof data === 'string' && !JSON_TYPE.test(attributes.optional('datacontenttype') ?? 'application/json');
  return { attributes, content: isText ? Buffer.from(data) : { value: data, rounded }, isText };
}

function isTextual(attributes: Fields): boolean {
  const type = attributes.optional('datacontenttype') ?? '';
  return TEXT_TYPE.test(type) && !JSON_TYPE.test(type);
}
