import type { BatchResultErrorEntry } from '@aws-sdk/client-sqs';
import { hasCode, invalidOption, QuittanceError } from '@quittance/core';
import type { QueueAddress } from './queue-address.ts';

export type FailureKind =
  | 'not-found'
  | 'credentials'
  | 'denied'
  | 'encryption'
  | 'no-region'
  /** The SDK finds no host for its options. */
  | 'no-endpoint'
  /** The receipt handle no longer holds its message. */
  | 'stale'
  /** SQS will never take this request. */
  | 'invalid'
  /** Throttling, a fault of the server's, or no answer. The request may have taken effect. */
  | 'no-verdict';

/** Why a call or one entry failed. SQS quotes receipt handles and session tokens, so `reason` has none of its text. */
export interface Failure {
  readonly kind: FailureKind;
  readonly reason: string;
}

// Matched by code and never by HTTP status: throttling is a 403 as well.
const KINDS: ReadonlyArray<readonly [RegExp, FailureKind]> = [
  [/Throttl|^OverLimit$/, 'no-verdict'],
  [/^(QueueDoesNotExist|NonExistentQueue|InvalidAddress)$/, 'not-found'],
  [
    /^(CredentialsProviderError|InvalidClientTokenId|UnrecognizedClient|InvalidAccessKeyId|AuthFailure)$/,
    'credentials',
  ],
  [/^(InvalidSecurity|ExpiredToken|RequestExpired|MissingAuthenticationToken)$|Signature/, 'credentials'],
  [/^kms/i, 'encryption'],
  [/^(AccessDenied|NotAuthorized|OptInRequired)$/, 'denied'],
  [/^(ReceiptHandleIsInvalid|MessageNotInflight)$/, 'stale'],
  [/^(InvalidParameterValue|UnsupportedOperation|InvalidMessageContents|BatchRequestTooLong)$/, 'invalid'],
];

function classify(spelling: string, text: string, otherwise: FailureKind): Failure {
  const short = spelling.replace(/^AWS\.SimpleQueueService\./, '').replace(/Exception$/, '');
  const code = /^[\w.]{1,64}$/.test(short) ? short : 'an unknown error';
  // One code covers an expired handle, a bad number and the 12 hour limit. Only the text tells them apart.
  if (code === 'InvalidParameterValue' && /expired|does not exist|not available/i.test(text)) {
    return { kind: 'stale', reason: `${code}: the receipt handle has expired` };
  }
  return { kind: KINDS.find(([pattern]) => pattern.test(code))?.[1] ?? otherwise, reason: code };
}

export function entryFailure({ Code = '', Message = '', SenderFault }: BatchResultErrorEntry): Failure {
  return classify(Code, Message, SenderFault ? 'invalid' : 'no-verdict');
}

export function callFailure(error: unknown): Failure {
  if (hasCode(error, 'TIMEOUT')) return { kind: 'no-verdict', reason: error.message };
  const thrown: { name?: unknown; code?: unknown; message?: unknown; $metadata?: { httpStatusCode?: number } } =
    Object(error);
  const text = String(thrown.message);
  if (text === 'Region is missing') return { kind: 'no-region', reason: text };
  if (thrown.name === 'EndpointError') return { kind: 'no-endpoint', reason: text };
  if (/^Resolved credential object is not valid/.test(text))
    return { kind: 'credentials', reason: 'they are incomplete' };
  const failure = classify(String(typeof thrown.code === 'string' ? thrown.code : thrown.name), text, 'no-verdict');
  const status = thrown.$metadata?.httpStatusCode;
  return status ? { ...failure, reason: `${failure.reason}, HTTP ${status}` } : failure;
}

/** The error for a person, naming the setting at fault. `action` is the IAM action of the call that failed. */
export function sourceError({ kind, reason }: Failure, { url }: QueueAddress, action: string): QuittanceError {
  switch (kind) {
    case 'not-found':
      return new QuittanceError(
        'SOURCE_NOT_FOUND',
        `queueUrl (${url}) names no queue that these credentials can see (${reason}). Check its region, account and name.`,
      );
    case 'credentials':
      return new QuittanceError(
        'SOURCE_DENIED',
        `The AWS credentials for ${url} are missing or were refused (${reason}). Check credentials, or AWS_PROFILE, ` +
          'AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; then the region and the clock.',
      );
    case 'denied':
      return new QuittanceError(
        'SOURCE_DENIED',
        `The credentials may not call sqs:${action} on queueUrl (${url}): ${reason}. Allow it in IAM, or correct the URL.`,
      );
    case 'encryption':
      return new QuittanceError(
        'SOURCE_DENIED',
        `The KMS key of queueUrl (${url}) cannot be used (${reason}). Enable it, and allow the credentials kms:Decrypt.`,
      );
    case 'no-region':
      return invalidOption(`queueUrl (${url}) names no region. Set region or AWS_REGION.`);
    case 'no-endpoint':
      return invalidOption(
        `The SDK has no host for ${url} (${reason}). Check endpoint, useFipsEndpoint and useDualstackEndpoint, and their AWS_ variables.`,
      );
    case 'stale':
    case 'invalid':
    case 'no-verdict':
      return new QuittanceError(
        'SOURCE_UNREACHABLE',
        `${action} failed for queueUrl (${url}): ${reason}. If that lasts, check queueUrl, endpoint and the network.`,
      );
  }
}
