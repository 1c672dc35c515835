/**
 * An event is read as a row twice: when it arrives, to see that it fits, and after the roll, to write it. Both go through
 * `RowReader.read`, so that no event can pass the first and fail the second.
 */
import { EventScanner } from "../../../../../flume/events/scanner.ts";
import { systemZone, zoneNamed } from "../../../../../formats/java/dates/zone.ts";
import { type JsonField, JsonFields } from "../../../../../formats/json/fields.ts";
import type { ParquetColumnWriter } from "../../../../../formats/parquet/column-writer.ts";
import type { ParquetFileWriter } from "../../../../../formats/parquet/file-writer.ts";
import { ByteNames } from "../../../../../formats/spans/names.ts";
import type { ByteSpan } from "../../../../../formats/spans/span.ts";
import type { Reason } from "../../../../contracts/rejection.ts";
import { type CellType, cellType } from "./cells.ts";
import type { ParquetSettings, ValueColumn } from "./columns.ts";

/** The current event's value for a header that some column asks for. */
interface WantedHeader {
  value: ByteSpan | undefined;
}

interface Cell {
  readonly type: CellType;
  /** To any other type, an empty text is a missing value. */
  readonly takesEmpty: boolean;
  readonly isTime: boolean;
  readonly header: WantedHeader;
  readonly field: JsonField | undefined;
  readonly misfit: Reason;
  readonly writer: ParquetColumnWriter | undefined;
}

const NOT_JSON: Reason = {
  code: "ERR_NOT_JSON",
  message:
    "Its body is not a JSON object, so the columns would hold nothing of it. To keep such lines, add `body string` to hdfs.columns.",
};
const BAD_HEADER: Reason = {
  code: "ERR_COLUMN_MISMATCH",
  message:
    "One of its headers is not UTF-8, as the column headers needs. Remove that header, or list the columns in hdfs.columns.",
};

export class RowReader {
  /** Whether the latest event's body had bytes that are not UTF-8, and which a text column replaces. */
  hasReplacedBytes = false;
  readonly events = new EventScanner();
  readonly #json = new JsonFields();
  readonly #cells: Cell[] = [];
  readonly #wanted = new Map<string, WantedHeader>();
  readonly #wantedByName = new ByteNames<WantedHeader>();
  #body: { isText: boolean; writer: ParquetColumnWriter | undefined } | undefined;
  #headers: Partial<ReturnType<ParquetFileWriter["mapColumn"]>> | undefined;

  /** With no `file`, it only checks. */
  constructor({ columns, timeZone }: ParquetSettings, file?: ParquetFileWriter) {
    const zone = timeZone === undefined ? systemZone : zoneNamed(timeZone);
    for (const column of columns) {
      if (column.type === "headers") {
        this.#headers = file?.mapColumn(column.name) ?? {};
      } else if (column.type === "body") {
        const { parquet } = cellType(column.isText ? "string" : "binary", zone);
        this.#body = { isText: column.isText, writer: file?.column(column.name, parquet) };
      } else {
        const type = cellType(column.type, zone);
        this.#cells.push(this.#cellOf(column, type, file?.column(column.name, type.parquet)));
      }
    }
  }

  /** Reads the event that `events` is at, and gives the reason if it does not fit. */
  read(): Reason | undefined {
    this.#findHeaders();
    return this.#readCells() ?? this.#readHeaders() ?? this.#readBody();
  }

  #cellOf(column: ValueColumn, type: CellType, writer: ParquetColumnWriter | undefined): Cell {
    const header = this.#wanted.get(column.header) ?? { value: undefined };
    this.#wanted.set(column.header, header);
    this.#wantedByName.add(column.header, header);
    const message = `Its value for the column ${column.name} is not ${type.expects}. Correct the sender, or the column's type in hdfs.columns.`;
    return {
      type,
      takesEmpty: type.parquet.type === "BYTE_ARRAY",
      isTime: column.type === "timestamp",
      header,
      field: column.field === undefined ? undefined : this.#json.want(column.field),
      misfit: { code: "ERR_COLUMN_MISMATCH", message },
      writer,
    };
  }

  #findHeaders(): void {
    const { events } = this;
    for (const { header } of this.#cells) header.value = undefined;
    for (let index = 0; index < events.headerCount; index++) {
      const { name, value } = events.header(index);
      const wanted = this.#wantedByName.get(name.bytes, name.start, name.end);
      if (wanted) wanted.value = value;
    }
  }

  #readCells(): Reason | undefined {
    const json = this.#json;
    const { body } = this.events;
    let isJson: boolean | undefined;
    let hasHeaderValue = false;
    for (const { type, takesEmpty, isTime, header, field, misfit, writer } of this.#cells) {
      let text = header.value;
      if (text) {
        hasHeaderValue ||= !isTime;
      } else if (field) {
        isJson ??= json.scan(body);
        text = json.textOf(field);
      }
      if (!text || (text.length === 0 && !takesEmpty)) writer?.addNothing();
      else if (type.convert(text, writer?.values)) writer?.addValue();
      else return misfit;
    }
    // Plain text is fine where it has been parsed into headers. Broken JSON, or a stray line, would vanish.
    const isLost =
      isJson === false && !this.#body && body.length > 0 && (!hasHeaderValue || json.startsObject(body));
    return isLost ? NOT_JSON : undefined;
  }

  #readHeaders(): Reason | undefined {
    if (!this.#headers) return undefined;
    const { keys, values } = this.#headers;
    const { events } = this;
    if (events.headerCount === 0) {
      keys?.addNothing(1);
      values?.addNothing(1);
    }
    for (let index = 0; index < events.headerCount; index++) {
      const { name, value } = events.header(index);
      if (!(name.isUtf8() && value.isUtf8())) return BAD_HEADER;
      keys?.addBytes(name, index > 0);
      values?.addBytes(value, index > 0);
    }
    return undefined;
  }

  #readBody(): undefined {
    const { body } = this.events;
    this.hasReplacedBytes = this.#body?.isText === true && !body.isUtf8();
    this.#body?.writer?.addBytes(this.hasReplacedBytes ? body.asUtf8() : body);
  }
}
