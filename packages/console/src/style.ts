import { FAILURES_STYLE } from './failures-style.ts';
import { OPERATION_STYLE } from './operation-style.ts';

export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f4f5f3; --card: #fff; --text: #1c2329; --soft: #59646e; --line: #dde1e0; --link: #17604f;
  --good: #1f7a5f; --good-wash: #e2f3ec; --warn: #8a5200; --warn-wash: #fdf0d5; --bad: #b3261e; --bad-wash: #fce8e6;
  --open: #d9961a; --wash: #eceff0;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #121618; --card: #1b2124; --text: #e4e8ea; --soft: #9ba7af; --line: #30393e; --link: #6fd3b6;
    --good: #55c2a1; --good-wash: #16342b; --warn: #f0bb5e; --warn-wash: #3a2d12; --bad: #f48f87; --bad-wash: #43201d;
    --open: #e0a63a; --wash: #283035;
  }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--text); font: 14px/1.5 system-ui, sans-serif; }
a { color: var(--link); }
:focus-visible { outline: 2px solid var(--link); outline-offset: 2px; }
main:focus-visible { outline: none; }
small, footer, dt, th, figcaption, .title > span { color: var(--soft); }
code, pre, .key, .chain time { font-family: ui-monospace, monospace; }
time { white-space: nowrap; }
h1 { margin: 0; font-size: 22px; overflow-wrap: anywhere; }
h1 small { font-size: 16px; font-weight: 400; }
h2 { margin: 0 0 8px; font-size: 15px; }
p, ul { margin: 0 0 10px; overflow-wrap: anywhere; }
ul { padding-left: 18px; }
pre { margin: 8px 0 0; padding: 12px; background: var(--wash); border-radius: 6px; white-space: pre-wrap; overflow-wrap: anywhere; }

.skip { position: absolute; top: -40px; padding: 8px; background: var(--card); }
.skip:focus { top: 0; }
header { display: flex; flex-wrap: wrap; gap: 8px 24px; align-items: center; padding: 10px 24px; background: var(--card); border-bottom: 1px solid var(--line); }
header strong { font-size: 17px; }
header form, header .find { margin-left: auto; }
nav a { display: inline-block; padding: 5px 11px; border-radius: 6px; color: var(--text); text-decoration: none; }
nav a:hover, nav a[aria-current] { background: var(--wash); }
nav a[aria-current] { font-weight: 600; }
main, footer { max-width: 1200px; margin: auto; padding: 20px 24px; }
main { display: grid; grid-template-columns: minmax(0, 1fr); gap: 16px; }
footer { padding-top: 0; font-size: 12px; }

.title { display: flex; flex-wrap: wrap; gap: 8px; justify-content: space-between; align-items: baseline; }
.card { min-width: 0; padding: 16px; background: var(--card); border: 1px solid var(--line); border-radius: 8px; }
.card.warn { border-left: 4px solid var(--open); }
.card.bad { border-left: 4px solid var(--bad); }
.columns, .tiles { display: grid; gap: 16px; grid-template-columns: repeat(auto-fit, minmax(min(380px, 100%), 1fr)); }
.tiles { grid-template-columns: repeat(auto-fit, minmax(190px, 1fr)); }
.tiles .card { display: grid; color: inherit; text-decoration: none; }
.tiles b { font-size: 28px; line-height: 1.2; }
.notice { margin: 0; padding: 10px 16px; border-radius: 8px; background: var(--wash); }
.notice.good { background: var(--good-wash); }
.notice.warn { background: var(--warn-wash); }
.notice.bad { background: var(--bad-wash); }
.empty { margin: 0; padding: 24px; color: var(--soft); text-align: center; }
.badge { padding: 2px 9px; border-radius: 12px; background: var(--wash); font: 500 12px system-ui, sans-serif; white-space: nowrap; vertical-align: middle; }
.badge.good { background: var(--good-wash); color: var(--good); }
.badge.warn { background: var(--warn-wash); color: var(--warn); }
.badge.bad { background: var(--bad-wash); color: var(--bad); }

.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 7px 16px 7px 3px; text-align: left; vertical-align: baseline; }
th { font-size: 12px; font-weight: 500; white-space: nowrap; }
td { min-width: 72px; max-width: 520px; border-top: 1px solid var(--line); overflow-wrap: break-word; }
@media (max-width: 720px) {
  header, main, footer { padding-inline: 12px; }
  thead { display: none; }
  table, tbody, tr { display: block; }
  tr { padding: 8px 0; border-top: 1px solid var(--line); }
  td { display: grid; grid-template-columns: 96px minmax(0, 1fr); gap: 10px; max-width: none; padding: 2px 3px; border: 0; overflow-wrap: anywhere; }
  td::before { content: attr(data-title); color: var(--soft); font-size: 12px; line-height: 21px; }
  td:has(> :empty) { display: none; }
  td:has(details[open]) { display: block; }
}
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: 4px 16px; margin: 0 0 10px; }
dd { margin: 0; overflow-wrap: anywhere; }

input, select, textarea, button, summary, .button { padding: 6px 10px; border: 1px solid var(--soft); border-radius: 6px; background: var(--card); color: inherit; font: inherit; }
textarea { width: 100%; font-family: ui-monospace, monospace; resize: vertical; }
input[type="file"] { width: 100%; }
.fields:has(textarea) { max-width: none; }
.difference del, .difference ins { text-decoration: none; }
.difference del { background: var(--bad-wash); color: var(--bad); }
.difference ins { background: var(--good-wash); color: var(--good); }
button, summary, .button { width: max-content; cursor: pointer; font-weight: 600; }
button { border-color: var(--link); background: var(--link); color: var(--card); }
button.danger { border-color: var(--bad); background: var(--bad); }
summary, .button { display: block; padding: 3px 10px; list-style: none; text-decoration: none; }
[aria-invalid] { border-color: var(--bad); }
label { display: grid; gap: 2px; }
fieldset { display: grid; gap: 4px; margin: 0; padding: 0; border: 0; }
.choice { display: flex; gap: 6px; align-items: baseline; }
legend { padding: 0 0 4px; font-weight: 600; }
.fields { display: grid; gap: 10px; max-width: 480px; margin: 10px 0; }
.fields p { margin: 0; }
.filters { display: flex; flex-wrap: wrap; gap: 12px; align-items: end; margin-bottom: 12px; }
.decisions { display: flex; flex-wrap: wrap; gap: 8px; margin-top: 4px; }
.decision[open] { flex-basis: 100%; }
.letter { margin-top: 12px; }

figure { margin: 0; }
figure svg { display: block; width: 100%; height: 150px; border-top: 1px dashed var(--line); border-bottom: 1px solid var(--line); }
figcaption { display: flex; flex-wrap: wrap; justify-content: space-between; margin-top: 6px; font-size: 12px; }
.done { --tone: var(--good); }
.open, .person { --tone: var(--open); }
.failed { --tone: var(--bad); }
rect, circle { fill: var(--tone, var(--soft)); }
.legend { margin: 0 8px; }
.legend::before { content: ""; display: inline-block; width: 9px; height: 9px; margin-right: 5px; background: var(--tone); }

.lanes { display: grid; grid-template-columns: repeat(6, 56px); color: var(--soft); font-size: 12px; text-align: center; }
.chain { min-width: 760px; margin: 4px 0 0; padding: 0; list-style: none; }
.chain li { position: relative; display: flex; gap: 14px; align-items: baseline; padding: 5px 0 5px 348px; overflow-wrap: anywhere; }
.chain li:hover { background: var(--wash); }
.chain time { color: var(--soft); font-size: 12px; }
.chain svg { position: absolute; top: 0; left: 0; width: 336px; height: 100%; }
.chain line { stroke: var(--soft); stroke-width: 2; stroke-linecap: square; }
.chain .lane { stroke: var(--line); stroke-width: 1; }
.chain circle { stroke: var(--card); stroke-width: 2; }
${FAILURES_STYLE}${OPERATION_STYLE}`;
