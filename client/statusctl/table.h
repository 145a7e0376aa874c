/* Aligned columns of terminal-safe cells, on standard output. */
#ifndef STATUSCTL_TABLE_H
#define STATUSCTL_TABLE_H

struct table;

/* `headings` are separated by tabs; one that starts with `>` is aligned right. */
struct table *table_new(const char *headings);

/* Fills the next cell, row by row. An empty one shows as `-`. */
__attribute__((format(printf, 2, 3))) void table_cell(struct table *table, const char *format, ...);

/* Prints the table and frees it. */
void table_print(struct table *table);

/* The same, without the headings. */
void table_print_rows(struct table *table);

#endif
