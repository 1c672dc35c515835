/**
 * The page's script for the wires between components.
 *
 * Curves from the middle of one card to the middle of another run together once there are a dozen. So each wire
 * has a height of its own at either card, and between them a vertical track of its own, as on a circuit diagram.
 * Two wires may cross, and never share a stretch. A wide page has the tracks between its columns. A narrow one has
 * a single column, with the sources' tracks on its left and the sinks' on its right.
 */
export const WIRES = `
const PITCH = 7;

/** Each wire is { card, channel, isSource }. Gives each a path, in the coordinates of main. */
function routeWires(main, wires) {
  const isStacked = matchMedia("(max-width: 800px)").matches;
  const sides = [true, false].map((isSource) => wires.filter((wire) => wire.isSource === isSource));
  const plan = () => sides.map((side) => assignTracks(assignHeights(side)));
  const margin = (tracks) => Math.min(14 + PITCH * tracks, 70);
  if (isStacked) {
    // The margins change the cards' heights, so they are set first.
    const [left, right] = plan();
    main.style.setProperty("--left", margin(left) + "px");
    main.style.setProperty("--right", margin(right) + "px");
  }
  plan().forEach((tracks, side) => {
    for (const wire of sides[side]) {
      const [card, channel] = [boxOf(wire.card), boxOf(wire.channel)];
      const [near, far] = wire.isSource ? ["left", "right"] : ["right", "left"];
      const [from, to] = [card[isStacked ? near : far], channel[near]];
      const outer = isStacked ? (wire.isSource ? 0 : main.clientWidth) : from;
      wire.path = pathOf(from, to + ((outer - to) * (wire.track + 1.3)) / (tracks + 1.3), to, wire);
    }
  });
}

function boxOf({ offsetLeft: left, offsetTop: top, offsetWidth, offsetHeight }) {
  return { left, top, right: left + offsetWidth, bottom: top + offsetHeight, middle: top + Math.round(offsetHeight / 2) };
}

/** The shortest wires choose first, so that those between neighbours run straight. */
function assignHeights(wires) {
  const taken = [];
  function heightAt({ top, bottom }, wish) {
    const [low, high] = [top + 12, bottom - 12];
    const start = Math.min(Math.max(wish, low), high);
    for (const pitch of [2 * PITCH, PITCH, 3])
      for (let step = 0; step <= 2 * (high - low); step++) {
        const y = start + (step % 2 ? 1 : -1) * Math.ceil(step / 2);
        if (y >= low && y <= high && taken.every((other) => Math.abs(other - y) >= pitch)) return taken.push(y), y;
      }
    return start;
  }
  const distance = ({ card, channel }) => Math.abs(boxOf(card).middle - boxOf(channel).middle);
  const isBeside = ({ card, channel }) => {
    const [{ middle }, { top, bottom }] = [boxOf(card), boxOf(channel)];
    return middle > top && middle < bottom;
  };
  const sorted = wires.toSorted((a, b) => isBeside(b) - isBeside(a) || distance(a) - distance(b));
  for (const wire of sorted) {
    const [card, channel] = [boxOf(wire.card), boxOf(wire.channel)];
    wire.start = heightAt(card, isBeside(wire) ? card.middle : card.middle + Math.sign(channel.middle - card.middle) * 14);
    wire.end = isBeside(wire) ? wire.start : heightAt(channel, channel.middle + Math.sign(card.middle - channel.middle) * channel.bottom);
  }
  return sorted;
}

/** Gives each wire the innermost track that is free along its length, and says how many tracks that takes. */
function assignTracks(wires) {
  const tracks = [];
  for (const wire of wires) {
    const [top, bottom] = [Math.min(wire.start, wire.end), Math.max(wire.start, wire.end)];
    const free = tracks.findIndex((spans) => spans.every(([from, to]) => to + PITCH < top || from - PITCH > bottom));
    wire.track = top === bottom ? 0 : free < 0 ? tracks.push([]) - 1 : free;
    if (top < bottom) tracks[wire.track].push([top, bottom]);
  }
  return tracks.length;
}

function pathOf(from, track, to, { start, end }) {
  if (start === end) return ["M", from, start, "H", to].join(" ");
  const radius = Math.min(7, Math.abs(end - start) / 2, Math.abs(track - from), Math.abs(track - to));
  const [out, down, back] = [track - from, end - start, to - track].map((length) => Math.sign(length) * radius);
  return ["M", from, start, "H", track - out, "q", out, 0, out, down, "V", end - down, "q", 0, down, back, down, "H", to].join(" ");
}
`;
