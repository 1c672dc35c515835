"""Queries a folder with DuckDB for each line of input, and answers with a line of JSON."""
import json
import sys

import duckdb

folder, extension = sys.argv[1:]
files = f"'{folder}/**/*{extension}'"
if extension == ".parquet":
    rows = f"select body as line, filename from read_parquet({files}, filename = true)"
else:
    rows = f"""select line, filename from read_csv({files}, filename = true, auto_detect = false, header = false,
        columns = {{line: 'varchar'}}, delim = '\x01', quote = '', escape = '', buffer_size = 262144)"""

db = duckdb.connect(config={"threads": 1})
db.execute("create table seen (line varchar)")


def count(query):
    return db.execute(f"select count(*) from ({query})").fetchone()[0]


for request in sys.stdin:
    try:
        db.execute(f"create or replace table present as {rows}")
        answer = {
            "rows": count("from present"),
            "distinct": count("select distinct line from present"),
            "vanished": count("from seen except select line from present"),
        }
        db.execute("create or replace table seen as select line from present")
        if request.strip() == "lines":
            answer["lines"] = db.execute("from present").fetchall()
    except duckdb.Error as error:
        answer = {"error": str(error)}
    print(json.dumps(answer), flush=True)
