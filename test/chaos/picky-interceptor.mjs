export default function picky() {
  return (event) => {
    if (event.body.includes("POISON")) throw new Error("This line is poison.");
    return event;
  };
}
