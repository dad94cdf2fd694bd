import pg from 'pg';
import type { Database } from '../servers/index.ts';

interface PlanNode {
  readonly 'Node Type': string;
  readonly 'Relation Name'?: string;
  readonly 'Index Name'?: string;
  readonly 'Actual Rows': number;
  readonly 'Actual Loops': number;
  readonly 'Rows Removed by Filter'?: number;
  readonly 'Rows Removed by Index Recheck'?: number;
  readonly 'Shared Hit Blocks': number;
  readonly 'Shared Read Blocks': number;
  readonly Plans?: readonly PlanNode[];
}

/** What one run of a statement did. */
export interface Work {
  readonly statement: string;
  /** The scan that read the most rows, and how many it gave or threw away. */
  readonly scan: string;
  readonly rows: number;
  /** Pages beyond what its rows explain, as when it walks an index by a column that is not the first. */
  readonly idlePages: number;
}

/** For a row that is written, with its index entries, or for a descent of an index. */
const PAGES_FOR_EACH = 40;

const AUTO_EXPLAIN = {
  log_min_duration: 0,
  log_analyze: 'on',
  log_buffers: 'on',
  log_timing: 'off',
  log_nested_statements: 'on',
  log_format: 'json',
  log_level: 'notice',
};

/** Has the server report the plan of every statement as it really ran, kept plans and triggers included. */
export function explaining(database: Database, done: Work[]): pg.PoolConfig {
  const settings = Object.entries(AUTO_EXPLAIN).map(([name, value]) => `-c auto_explain.${name}=${value}`);
  class Client extends pg.Client {
    constructor(config?: pg.ClientConfig) {
      super(config);
      this.on('notice', ({ message = '' }) => {
        if (!message.startsWith('duration:')) return;
        const { 'Query Text': text, Plan: plan } = JSON.parse(message.slice(message.indexOf('{')));
        done.push(workOf(String(text).replace(/\s+/g, ' ').trim(), plan));
      });
    }
  }
  const options = ['-c session_preload_libraries=auto_explain', '-c log_min_messages=error', ...settings].join(' ');
  return { connectionString: database.url, options, Client, idleTimeoutMillis: 0 };
}

function workOf(statement: string, plan: PlanNode): Work {
  const nodes = nodesOf(plan);
  const scans = nodes.filter((node) => node['Node Type'].endsWith('Scan') && nameOf(node) !== undefined);
  const [widest] = scans.toSorted((a, b) => rowsOf(b) - rowsOf(a));
  const explained = nodes.reduce((sum, node) => sum + PAGES_FOR_EACH * (rowsOf(node) + node['Actual Loops']), 0);
  return {
    statement,
    scan: widest ? `${widest['Node Type']} of ${nameOf(widest)}` : 'No scan',
    rows: widest ? rowsOf(widest) : 0,
    // A call of a function has the pages of the function's statements, which are reported too.
    idlePages: widest ? plan['Shared Hit Blocks'] + plan['Shared Read Blocks'] - explained : 0,
  };
}

function nodesOf(node: PlanNode): PlanNode[] {
  return [node, ...(node.Plans ?? []).flatMap(nodesOf)];
}

function nameOf(node: PlanNode): string | undefined {
  return node['Index Name'] ?? node['Relation Name'];
}

function rowsOf(node: PlanNode): number {
  const thrownAway = (node['Rows Removed by Filter'] ?? 0) + (node['Rows Removed by Index Recheck'] ?? 0);
  return (node['Actual Rows'] + thrownAway) * node['Actual Loops'];
}
