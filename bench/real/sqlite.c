#include "data.h"
#include "sqlite3.h"

static int print_row(void *unused, int count, char **values, char **names) {
  for (int i = 0; i < count; i++)
    printf("%s%c", values[i] ? values[i] : "NULL", i + 1 < count ? '|' : '\n');
  return 0;
}

static const char *const script[] = {
    "create table item(id integer primary key, shelf, name text, price real, note blob)",
    "with recursive n(i) as (values(1) union all select i + 1 from n where i < 60000) insert into item "
    "select i, i * 7919 % 211, printf('%x part %d', i * 2654435761 % 99991, i % 97), i * 37 % 1013 / 7.0, "
    "zeroblob(i % 300) from n",
    "create index by_shelf on item(shelf, price desc); create index by_name on item(name collate nocase); analyze",
    "select shelf, count(*), total(price), min(name), max(length(note)) from item group by shelf order by 3 limit 40",
    "select a.id, b.id, c.name from item a join item b on a.shelf = b.shelf and b.price > a.price + 140 "
    "join item c on c.id = b.id + 1 where a.id < 90 order by 1, 2 limit 200",
    "select id, rank() over w, avg(price) over (w rows 3 preceding) from item where shelf in (3, 5) "
    "window w as (partition by shelf order by price, id) limit 200",
    "select count(*), sum(instr(replace(upper(name), 'A', 'xyz'), 'z')) from item where name glob '*[a-c]?1*'",
    "select json_group_array(json_object('id', id, 'name', trim(name, '1f'))) from item where id % 9001 = 0",
    "select datetime(id * 86413, 'unixepoch', '+1 month'), hex(name), round(price, 3) from item limit 50",
    "begin; update item set price = price * 1.5 where id % 3 = 0; savepoint s; delete from item where id % 2; "
    "rollback to s; delete from item where shelf < 50; commit; vacuum",
    "select shelf from item where price < 1 except select shelf from item where id < 500; pragma integrity_check",
};

int main(void) {
  sqlite3 *database;
  REQUIRE(sqlite3_open(":memory:", &database) == SQLITE_OK);
  for (size_t i = 0; i < sizeof script / sizeof *script; i++)
    REQUIRE(sqlite3_exec(database, script[i], print_row, NULL, NULL) == SQLITE_OK);
  sqlite3_int64 bytes;
  unsigned char *image = sqlite3_serialize(database, "main", &bytes, 0);
  show("database", image, bytes);
}
