export const STYLE = `
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --line: #e1e4ea; --text: #1b2230; --soft: #5d6778;
  --good: #146c43; --warn: #8a5200; --bad: #b3261e; }
@media (prefers-color-scheme: dark) {
  :root { --page: #11151c; --card: #1a202a; --line: #2d3542; --text: #e6e9ef; --soft: #9aa5b6;
    --good: #63d39a; --warn: #f0b95b; --bad: #ff8f87; }
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { margin: 0 auto; max-width: 76rem; padding: 1.5rem 1.25rem; background: var(--page); color: var(--text);
  font: 14px/1.5 Inter, system-ui, sans-serif; overflow-wrap: anywhere; }
header, main > h2 { display: flex; flex-wrap: wrap; align-items: center; justify-content: space-between; gap: .25rem .75rem; }
h1 { margin: 0; font-size: 1.5rem; letter-spacing: -.02em; }
h2 { margin: 1.5rem 0 .6rem; font-size: 1.05rem; }
h3 { display: inline; margin: 0 .25rem 0 0; font-size: 1rem; }
main { margin-top: 1rem; }
a { color: inherit; }
p, ul { margin: .4rem 0 0; }
code { font: 12px/1.5 ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; unicode-bidi: isolate; }
input { width: 14rem; padding: .35rem .6rem; border: 1px solid var(--line); border-radius: 8px; background: var(--card);
  font: 400 16px/1.3 Inter, system-ui, sans-serif; }
summary { cursor: pointer; }
.soft, dt, th { color: var(--soft); }
.card { margin: 0 0 .75rem; padding: .9rem 1.1rem; border: 1px solid var(--line); border-radius: 10px; background: var(--card); }
.service { margin-bottom: .4rem; padding-block: .6rem; }
.summary { border-left: 5px solid; }
.summary h2 { margin: 0; font-size: 1.2rem; }
.summary p, .summary ul { color: var(--text); }
ul { padding-left: 1.1rem; }
li + li { margin-top: .3rem; }
#offline:not([hidden]) + #summary { display: none; }
#ended h2 { font-size: 1.05rem; }
#paused { position: fixed; inset: auto 1rem 0; border-color: currentColor; text-align: center; user-select: none; }
.copy { display: block; margin: .3rem 0; padding: .35rem .6rem; border-radius: 6px; background: var(--page); user-select: all; }
.totals { display: grid; grid-template-columns: repeat(auto-fit, minmax(9.5rem, 1fr)); gap: .75rem; }
.totals .card { margin: 0; }
.totals b { display: block; font-size: 1.3rem; font-weight: 600; letter-spacing: -.02em; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .3rem 1.5rem; }
dd { margin: 0; }
table { width: 100%; border-collapse: collapse; table-layout: fixed; font-variant-numeric: tabular-nums; }
.service table { margin-top: .5rem; }
th, td { padding: .45rem 1rem .45rem 0; text-align: left; vertical-align: baseline; }
th { font-size: 12px; font-weight: 500; }
td { border-top: 1px solid var(--line); }
th:last-child, td:last-child { padding-right: 0; }
.service th:nth-child(1) { width: 25%; }
.service th:nth-child(2) { width: 18%; }
.rules th:nth-child(3) { width: 18%; }
.violations th:nth-child(4) { width: 22%; }
.delivery th:nth-child(1) { width: 12%; }
.delivery th:nth-child(2) { width: 8%; }
.delivery th:nth-child(3) { width: 36%; }
.pill { padding: .1rem .55rem; border-radius: 1rem; font-size: 12px; font-weight: 600; white-space: nowrap;
  background: color-mix(in srgb, currentColor 13%, transparent); }
.good { color: var(--good); }
.warn { color: var(--warn); }
.bad { color: var(--bad); }
meter { width: 4rem; margin-right: .5rem; }
@media (max-width: 60rem) {
  body { padding: 1rem .75rem; }
  thead { display: none; }
  table, tbody, tr { display: block; }
  tr { padding: .5rem 0; border-top: 1px solid var(--line); }
  .delivery tr:first-child { padding-top: 0; border: 0; }
  td { display: grid; grid-template-columns: 5.75rem minmax(0, 1fr); gap: .5rem; align-items: baseline; padding: .1rem 0; border: 0; }
  td::before { content: attr(data-heading); color: var(--soft); font-size: 12px; }
}
`;
