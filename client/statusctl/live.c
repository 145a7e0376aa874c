#include "client/statusctl/live.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define BAR_WIDTH 24
#define NAME_WIDTH 20
#define ID_WIDTH 24

/* In the order in which rows get a place on a screen that is too small. */
enum mood {
    BAD,
    BUSY,
    WAITING,
    GOOD,
    GONE,
};
static const char *const colours[] = {"\033[31m", "\033[36m", "\033[33m", "\033[32m", ""};

struct row {
    char *id, *name, *detail;
    const char *state;
    enum mood mood;
    int64_t start_time, end_time;
    struct ss_tasks tasks;
};

static struct row *rows;
static size_t row_count, lines_drawn;
static char warning[1024];
static size_t room; /* columns left in the line being drawn */

static enum mood mood_of(const PB(JobResult) *result)
{
    if (result->outcome == PB_ENUM(OUTCOME, REMOVED))
        return GONE;
    if (ss_is_settled(result))
        return job_exit_code(result, true) == EXIT_FINE ? GOOD : BAD;
    return result->job && result->job->start_time ? BUSY : WAITING;
}

void live_update(size_t row, const PB(JobResult) *result, const char *why)
{
    static const PB(Job) unknown = PB_INIT(JOB);
    const PB(Job) *job = result->job ? result->job : &unknown;
    if (row == row_count) {
        if ((row_count & (row_count - 1)) == 0)
            rows = must(reallocarray(rows, row_count * 2 + 1, sizeof *rows));
        rows[row_count++] = (struct row){0};
    }
    free(rows[row].id);
    free(rows[row].name);
    free(rows[row].detail);
    rows[row] = (struct row){
        .id = must(strdup(job_label(result))),
        .name = must(strdup(job->name)),
        .detail = format_text("%s%s%s", job_detail(result), why ? ": " : "", why ? why : ""),
        .state = job_state_name(job->state),
        .mood = mood_of(result),
        .start_time = job->start_time,
        .end_time = job->end_time,
        .tasks = ss_count_tasks(job),
    };
}

void live_warn(const char *text)
{
    snprintf(warning, sizeof warning, "%s", text);
}

static void put(const char *text)
{
    room -= put_text(stdout, text, room);
}

static void put_cell(const char *text, size_t width)
{
    size_t used = put_text(stdout, text, width < room ? width : room);
    for (room -= used; used < width + 2 && room; used++)
        put(" ");
}

static void put_coloured(enum mood mood, const char *text, size_t width)
{
    const char *refusal = getenv("NO_COLOR");
    bool in_colour = !refusal || !*refusal;
    fputs(in_colour ? colours[mood] : "", stdout);
    put_cell(text, width);
    fputs(in_colour ? "\033[m" : "", stdout);
}

static void end_line(size_t columns)
{
    fputs("\033[K\n", stdout);
    lines_drawn++;
    room = columns;
}

static void put_bar(struct ss_tasks tasks)
{
    char bar[BAR_WIDTH + 1] = {0}, text[96];
    for (uint64_t i = 0; i < BAR_WIDTH; i++) {
        uint64_t task = ((i + 1) * tasks.all - 1) / BAR_WIDTH;
        bar[i] = "#x>."[(task >= tasks.succeeded) + (task >= tasks.final) +
                        (task >= tasks.final + tasks.running)];
    }
    snprintf(text, sizeof text, "[%s] %u/%u  ", bar, tasks.final, tasks.all);
    put(text);
}

static void put_row(const struct row *row, size_t id_width, size_t name_width)
{
    put_cell(row->id, id_width);
    put_coloured(row->mood, row->state, strlen("OUT_OF_MEMORY"));
    put_cell(row->name, name_width);
    put_cell(format_elapsed(row->start_time, row->end_time).text, 10);
    if (row->tasks.all > 1)
        put_bar(row->tasks);
    put(row->detail);
}

static void put_total(struct ss_tasks total, size_t hidden)
{
    char text[160];
    uint32_t active = total.final + total.running;
    put_bar(total);
    snprintf(text, sizeof text, "%u succeeded, %u failed, %u running, %u waiting", total.succeeded,
             total.final - total.succeeded, total.running,
             total.all > active ? total.all - active : 0);
    put(text);
    snprintf(text, sizeof text, " (%zu not shown)", hidden);
    put(hidden ? text : "");
}

static size_t wider(size_t width, const char *text, size_t limit)
{
    size_t needed = put_text(NULL, text, limit);
    return needed > width ? needed : width;
}

void live_draw(void)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    /* A line that wrapped, or scrolled off the top, could not be drawn over. */
    size_t columns = size.ws_col ? size.ws_col - 1U : 79;
    size_t places = !size.ws_row ? 20 : size.ws_row > 4 ? size.ws_row - 4U : 1;
    size_t quota[GONE + 1] = {0}, id_width = 2, name_width = 4, present = 0, shown = 0;
    struct ss_tasks total = {0};
    for (const struct row *row = rows; row != rows + row_count; row++) {
        if (row->mood == GONE)
            continue;
        present++;
        quota[row->mood]++;
        id_width = wider(id_width, row->id, ID_WIDTH);
        name_width = wider(name_width, row->name, NAME_WIDTH);
        total.all += row->tasks.all;
        total.running += row->tasks.running;
        total.final += row->mood == BAD ? row->tasks.all : row->tasks.final;
        total.succeeded += row->tasks.succeeded;
    }
    for (enum mood mood = BAD; mood < GONE; mood++) {
        quota[mood] = quota[mood] < places - shown ? quota[mood] : places - shown;
        shown += quota[mood];
    }
    if (lines_drawn)
        printf("\r\033[%zuA", lines_drawn);
    lines_drawn = 0;
    room = columns;
    put_cell("ID", id_width);
    put_cell("STATE", strlen("OUT_OF_MEMORY"));
    put_cell("NAME", name_width);
    put("ELAPSED     DETAIL");
    end_line(columns);
    for (const struct row *row = rows; row != rows + row_count; row++) {
        if (!quota[row->mood])
            continue;
        quota[row->mood]--;
        put_row(row, id_width, name_width);
        end_line(columns);
    }
    if (present > 1 && total.all) {
        put_total(total, present - shown);
        end_line(columns);
    }
    if (*warning) {
        put_coloured(WAITING, warning, columns);
        end_line(columns);
    }
    fputs("\033[J", stdout);
}
