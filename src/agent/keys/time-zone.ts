import { type Zone, zoneNamed } from "../../formats/java/dates/zone.ts";
import { Key, refuse } from "./keys.ts";

export interface NamedZone {
  readonly name: string;
  readonly zone: Zone;
}

export function timeZone(help: string): Key<NamedZone> {
  function parse(name: string): NamedZone {
    try {
      return { name, zone: zoneNamed(name) };
    } catch {
      return refuse("which is not a time zone. Write one such as UTC, GMT+8 or Europe/Paris");
    }
  }
  return new Key({ help, expects: "a time zone", parse });
}
