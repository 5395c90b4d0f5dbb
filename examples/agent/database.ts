// A shop's stock in SQLite. Every product, supplier and warehouse is made up, from a fixed seed.
import initSqlJs, { type SqlValue } from "sql.js";

const materials =
  "brass cedar cork felt glass iron linen maple nylon paper slate steel wicker wool zinc".split(" ");
const things = (
  "basket bell bench bowl box bucket button candle chair clock comb crate cup desk fan flask frame hook jar jug " +
  "kettle ladder lamp lantern mat mirror plate pot rack ruler shelf sieve spoon stool table tile tray trunk vase wheel"
).split(" ");
const countries = "Brazil Canada Chile Egypt France Ghana India Italy Japan Kenya Norway Peru".split(" ");
const cities = "Austin Berlin Cairo Dublin Lima Lisbon Madrid Oslo Paris Prague Seoul Sydney".split(" ");

let state = 1;
export function below(limit: number): number {
  state = (state * 48_271) % 2_147_483_647;
  return state % limit;
}

export const products = materials.flatMap((material) => things.map((thing) => `${material} ${thing}`));

const db = new (await initSqlJs()).Database();
db.run(`
  CREATE TABLE products (name TEXT PRIMARY KEY, supplier_id INTEGER, warehouse_id INTEGER);
  CREATE TABLE suppliers (id INTEGER PRIMARY KEY, country TEXT, delivery_days INTEGER);
  CREATE TABLE warehouses (id INTEGER PRIMARY KEY, city TEXT, staff INTEGER);
`);
for (let id = 10; id < 100; id++) {
  db.run("INSERT INTO suppliers VALUES (?, ?, ?)", [id, countries[below(12)] ?? "", 2 + below(40)]);
  db.run("INSERT INTO warehouses VALUES (?, ?, ?)", [id, cities[below(12)] ?? "", 5 + below(90)]);
}
for (const name of products)
  db.run("INSERT INTO products VALUES (?, ?, ?)", [name, 10 + below(90), 10 + below(90)]);

/** The first row that the query finds. */
export function findRow(sql: string, value: SqlValue): Record<string, SqlValue> {
  const statement = db.prepare(sql, [value]);
  try {
    if (!statement.step()) throw new Error(`nothing was found for ${value}`);
    return statement.getAsObject();
  } finally {
    statement.free();
  }
}
