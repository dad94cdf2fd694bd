import { CHART_STYLE } from './chart-style.ts';
import { FAILURES_STYLE } from './failures-style.ts';
import { FORM_STYLE } from './form-style.ts';
import { OPERATION_STYLE } from './operation-style.ts';
import { TABLE_STYLE } from './table-style.ts';

/** The two themes, text, the frame of every page, and its cards. */
const BASE_STYLE = `
:root {
  color-scheme: light dark;
  --page: #f4f5f3; --card: #fff; --text: #1c2329; --soft: #59646e; --line: #dde1e0; --edge: #89939b; --link: #17604f;
  --good: #1b7057; --good-wash: #e2f3ec; --warn: #8a5200; --warn-wash: #fdf0d5; --bad: #b3261e; --bad-wash: #fce8e6;
  --open: #d9961a; --wash: #eceff0;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #121618; --card: #1b2124; --text: #e4e8ea; --soft: #9ba7af; --line: #30393e; --edge: #65727a; --link: #6fd3b6;
    --good: #55c2a1; --good-wash: #16342b; --warn: #f0bb5e; --warn-wash: #3a2d12; --bad: #f48f87; --bad-wash: #43201d;
    --open: #e0a63a; --wash: #283035;
  }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--text); font: 14px/1.5 system-ui, sans-serif; }
a { color: var(--link); text-decoration-color: color-mix(in srgb, currentcolor 45%, transparent); text-underline-offset: 2px; }
a:hover { text-decoration-color: currentcolor; }
:focus-visible { outline: 2px solid var(--link); outline-offset: 2px; }
[tabindex="-1"]:focus-visible { outline: none; }
small, footer, dt, th, figcaption, .title > span { color: var(--soft); }
small { font-size: 12px; }
code, pre, .key, .chain time { font-family: ui-monospace, monospace; }
time { white-space: nowrap; }
h1 { margin: 0; font-size: 22px; overflow-wrap: anywhere; }
h1 small { font-size: 16px; font-weight: 400; }
h2 { margin: 0 0 8px; font-size: 15px; }
p, ul { margin: 0 0 10px; overflow-wrap: anywhere; }
ul { padding-left: 18px; }
pre { margin: 8px 0; padding: 12px; background: var(--wash); border-radius: 6px; white-space: pre-wrap; overflow-wrap: anywhere; }
.difference del, .difference ins { text-decoration: none; }
.difference del { background: var(--bad-wash); color: var(--bad); }
.difference ins { background: var(--good-wash); color: var(--good); }

.skip { position: absolute; top: -40px; padding: 8px; background: var(--card); }
.skip:focus { top: 0; }
header, main, footer { padding-inline: max(24px, 50% - 600px); }
header { display: flex; flex-wrap: wrap; gap: 0 24px; align-items: center; background: var(--card); border-bottom: 1px solid var(--line); }
header strong { font-size: 17px; }
header nav { display: flex; flex-wrap: wrap; gap: 0 20px; }
header nav a { padding: 15px 0 13px; border-bottom: 2px solid transparent; color: var(--soft); text-decoration: none; }
header nav a:hover, header nav a[aria-current] { color: var(--text); }
header nav a[aria-current] { border-color: var(--link); }
header form, header .find { margin: 8px 0 8px auto; }
header input { width: 260px; }
main { display: grid; grid-template-columns: minmax(0, 1fr); gap: 16px; padding-block: 20px; }
main > p { margin: 0; }
footer { padding-bottom: 20px; font-size: 12px; }

.title { display: flex; flex-wrap: wrap; gap: 4px 16px; justify-content: space-between; align-items: baseline; }
.ranges a { display: inline-block; padding: 3px 10px; border-radius: 6px; color: var(--text); text-decoration: none; }
.ranges a:hover, .ranges a[aria-current] { background: var(--wash); }
.card { min-width: 0; padding: 16px; background: var(--card); border: 1px solid var(--line); border-radius: 8px; }
.card > :last-child { margin-bottom: 0; }
.card.warn { border-left: 4px solid var(--open); }
.card.bad { border-left: 4px solid var(--bad); }
.card.narrow { max-width: 640px; }
.columns, .tiles { display: grid; gap: 16px; grid-template-columns: repeat(auto-fit, minmax(min(380px, 100%), 1fr)); }
.tiles { grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); }
.tiles .card { display: grid; align-content: start; color: inherit; text-decoration: none; }
.tiles a:hover { background: var(--wash); }
.tiles b { font-size: 28px; line-height: 1.2; }
.notice { margin: 0; padding: 10px 14px; border-left: 4px solid var(--edge); border-radius: 8px; background: var(--wash); }
.notice.good { border-color: var(--good); background: var(--good-wash); }
.notice.warn { border-color: var(--open); background: var(--warn-wash); }
.notice.bad { border-color: var(--bad); background: var(--bad-wash); }
.notice > small { display: block; margin-top: 2px; }
.empty { margin: 0; padding: 24px; color: var(--soft); text-align: center; }
.badge { padding: 2px 9px; border-radius: 12px; background: var(--wash); font: 500 12px system-ui, sans-serif; white-space: nowrap; vertical-align: middle; }
.badge.good { background: var(--good-wash); color: var(--good); }
.badge.warn { background: var(--warn-wash); color: var(--warn); }
.badge.bad { background: var(--bad-wash); color: var(--bad); }

@media (max-width: 720px) {
  header, main, footer { padding-inline: 12px; }
  header { column-gap: 12px; }
  header nav { order: 1; flex-basis: 100%; gap: 0 6px; justify-content: space-between; font-size: 12px; }
  header nav a { padding: 8px 0 10px; }
  header form { flex: 1 1 100px; }
  header input { width: 100%; }
  main, .columns, .tiles { gap: 12px; }
  .card { padding: 12px; }
  .tiles b { font-size: 22px; }
}
`;

export const STYLE = [BASE_STYLE, TABLE_STYLE, FORM_STYLE, CHART_STYLE, FAILURES_STYLE, OPERATION_STYLE].join('');
