/** Every colour of text has a contrast of at least 4.5 to 1 on its background, in both schemes. */
export const STYLE = `
:root {
  color-scheme: light dark; font: 14px/1.4 system-ui, sans-serif; font-variant-numeric: tabular-nums;
  --page: #f4f5f7; --card: #fff; --edge: #d9dde3; --text: #1b2129; --soft: #59626e;
  --ok: #136c38; --ok-tint: #e0f4e7; --warning: #7d4e00; --warning-tint: #fdf0cf;
  --failing: #b3201b; --failing-tint: #fde7e5; --note-tint: #eceef1;
  --c0: #2a6fdb; --c1: #0f9488; --c2: #9248d6; --c3: #c9720a; --c4: #cf3f8d; --c5: #66861c;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #101318; --card: #1a1f27; --edge: #313945; --text: #e7ebf0; --soft: #a0aab8;
    --ok: #68d694; --ok-tint: #16331f; --warning: #f3c35c; --warning-tint: #3a2e10;
    --failing: #ff9c94; --failing-tint: #45201f; --note-tint: #272e38;
    --c0: #6aa5ff; --c1: #35c7b8; --c2: #bd8cf7; --c3: #f0a04b; --c4: #f47fbd; --c5: #a6c754;
  }
}
[data-level] { --ink: var(--soft); --tint: var(--note-tint) }
[data-level=ok] { --ink: var(--ok); --tint: var(--ok-tint) }
[data-level=warning] { --ink: var(--warning); --tint: var(--warning-tint) }
[data-level=failing] { --ink: var(--failing); --tint: var(--failing-tint) }

* { box-sizing: border-box; margin: 0; padding: 0 }
body { background: var(--page); color: var(--text); overflow-wrap: anywhere }
ul { list-style: none }
a { color: inherit }
small, footer, nav, .facts, .rate { color: var(--soft); font-size: .88rem; font-weight: normal }
header > div, #troubles, #headings, main, footer { max-width: 88rem; margin-inline: auto; padding-inline: 1.5rem }
footer { padding-block: 1.5rem }
:is(ul, p):empty { display: none }

header { position: sticky; top: 0; z-index: 2; background: var(--card); border-bottom: 1px solid var(--edge) }
header > div { display: flex; flex-wrap: wrap; gap: .2rem .8rem; align-items: center; padding-block: .65rem }
h1 { font-size: 1.25rem }
h1 small { font-size: inherit }
nav { display: flex; gap: .9rem; margin-left: auto }
#status, .state { flex: none; padding: .05rem .65rem; border-radius: 1rem; background: var(--tint); color: var(--ink); white-space: nowrap }
#status { font-size: 1.05rem }
#silence { flex-basis: 100%; color: var(--failing); font-weight: 600 }
.silent header { background: var(--failing-tint); border-bottom: 2px solid var(--failing) }
.silent :is(main, #troubles) { filter: grayscale(1) }

.remarks { display: grid; gap: .3rem }
.remarks li { padding: .3rem .6rem; border-radius: 6px; background: var(--tint); color: var(--ink); font-size: .9rem; scroll-margin: 6rem }
.remarks [data-level=past] { padding: 0; background: none }
.remarks time, .whole { white-space: nowrap }
#troubles { margin-top: 1rem }

#headings, section { display: grid; grid-template-columns: minmax(0, 6fr) minmax(0, 5fr) minmax(0, 6fr); column-gap: clamp(3rem, 6vw, 6rem) }
#headings { margin-block: 1.1rem .5rem; color: var(--soft); font-size: .78rem; font-weight: 600; letter-spacing: .07em; text-transform: uppercase }
main { position: relative; display: grid; gap: 1.3rem }
section > div { display: flex; flex-direction: column; gap: .55rem; justify-content: center }
article { padding: .6rem .8rem; border: 1px solid var(--edge); border-radius: 9px; background: var(--card); scroll-margin: 6rem }
article > * + * { margin-top: .25rem }
article:is([data-level=warning], [data-level=failing]) { border-color: var(--ink) }
article:is(:focus, .traced) { outline: 2px solid var(--hue); outline-offset: -1px }
.channels article { flex: 1; align-content: center; box-shadow: inset 0 3px var(--hue) }
.title, .pace { display: flex; gap: .7rem; justify-content: space-between; align-items: flex-start }
h2 { font-size: 1.05rem }
h2 small { display: inline-block }
.state { font-size: .82rem }
.pace { align-items: flex-end }
.rate { white-space: nowrap }
.rate b { color: var(--text); font-size: 1.35rem; font-weight: 600; line-height: 1.1 }
.chart { flex: 0 1 45%; min-width: 0; height: 1.7rem; overflow: visible }
.chart polygon { fill: var(--hue); opacity: .16 }
.chart polyline { fill: none; stroke: var(--hue); stroke-width: 1.5; stroke-linejoin: round; vector-effect: non-scaling-stroke }
.fill { height: 6px; margin-block: .5rem .4rem; border-radius: 3px; background: var(--note-tint); overflow: hidden }
.fill i { display: block; height: 100%; background: var(--hue) }
.facts { display: flex; flex-wrap: wrap; gap: 0 .85rem }
.to { color: var(--text) }
.to::before { content: ""; display: inline-block; width: .6em; height: .6em; margin-right: .35em; border-radius: 50%; background: var(--hue) }
.interceptors { margin-top: .4rem; padding-top: .3rem; border-top: 1px solid var(--edge) }
.interceptors b { color: var(--text); font-weight: 600 }
article .remarks { margin-top: .45rem }

#wires { position: absolute; inset: 0; width: 100%; height: 100%; pointer-events: none; fill: none }
#wires path { stroke: var(--hue); stroke-width: 2.5 }
#wires .casing { stroke: var(--page); stroke-width: 6 }
#wires .still .line { stroke-width: 1 }
#wires:has(.traced) g:not(.traced) { opacity: .15 }

@media (max-width: 800px) {
  header > div, #troubles, footer { padding-inline: .8rem }
  header .facts, nav, #headings { display: none }
  main { gap: 1.8rem; margin-top: 1rem; padding-inline: var(--left, 1rem) var(--right, 1rem) }
  section { grid-template-columns: minmax(0, 1fr); row-gap: .55rem }
}
`;
