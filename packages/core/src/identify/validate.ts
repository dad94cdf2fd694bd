import type { StandardSchemaV1 } from '@standard-schema/spec';
import { Refusal } from '../decode/refusal.ts';
import { messageOf } from '../errors.ts';
import type { MaybePromise } from '../time/maybe-promise.ts';

const ISSUES_SHOWN = 3;

/** The schema's output, boxed because a payload can have a field named `then`. */
type Validated = { readonly value: unknown } | Refusal;

/** Never throws or rejects. */
export function validate(schema: StandardSchemaV1, decoded: unknown): MaybePromise<Validated> {
  try {
    const result = schema['~standard'].validate(decoded);
    return 'then' in result ? Promise.resolve(result).then(outputOf).catch(thrown) : outputOf(result);
  } catch (error) {
    return thrown(error);
  }
}

function outputOf(result: StandardSchemaV1.Result<unknown>): Validated {
  if (!result.issues) return { value: result.value };
  const listed = result.issues.slice(0, ISSUES_SHOWN).map(describe);
  if (result.issues.length > ISSUES_SHOWN) listed.push(`and ${result.issues.length - ISSUES_SHOWN} more`);
  return new Refusal('invalid', `The payload does not match the schema: ${listed.join('; ')}`);
}

function thrown(error: unknown): Refusal {
  return new Refusal('invalid', `The schema threw: ${messageOf(error)}`);
}

function describe({ path = [], message }: StandardSchemaV1.Issue): string {
  const names = Array.from(path, (segment) => String(typeof segment === 'object' ? segment.key : segment));
  return names.length === 0 ? message : `${names.join('.')}: ${message}`;
}
