/* Puts a survey of nodes into words. */
#include "cache/order.h"
#include "server/query/why/survey.h"

struct resource {
    PB(Cause) cause;
    char *name; /* in evidence */
    const char *noun;
    char *unit;
};

static struct resource resource_of(struct inquiry *inquiry, const struct survey *survey, size_t i)
{
    if (i == SHARE_CPUS)
        return (struct resource){CAUSE(CPUS), "cpus", "CPUs", ""};
    if (i == SHARE_MEMORY)
        return (struct resource){CAUSE(MEMORY), "memory", "memory", "MB"};
    const struct counted *gres = &survey->request.gres[i - SHARE_GRES];
    char *name = gres->type ? SAY(inquiry, "%s:%s", gres->name, gres->type) : (char *)gres->name;
    if (strcmp(gres->name, "gpu") != 0)
        return (struct resource){CAUSE(GPUS), name, name, ""};
    const char *noun = gres->type ? SAY(inquiry, "%s GPUs", gres->type) : "GPUs";
    return (struct resource){CAUSE(GPUS), name, noun, ""};
}

static char *say_amount(struct inquiry *inquiry, const struct resource *resource, uint64_t amount)
{
    return SAY(inquiry, "%s%s%s", say_number(inquiry, amount), *resource->unit ? " " : "",
               resource->unit);
}

/* `3 CPUs`, `1 GPU` or `500 MB of memory`. */
static char *say_quantity(struct inquiry *inquiry, const struct resource *resource, uint64_t amount)
{
    bool singular = amount == 1 && g_str_has_suffix(resource->noun, "PUs");
    return SAY(inquiry, "%s %s%.*s", say_amount(inquiry, resource, amount),
               *resource->unit ? "of " : "", (int)strlen(resource->noun) - singular,
               resource->noun);
}

static PB(Evidence) *resource_evidence(struct inquiry *inquiry, const struct survey *survey,
                                       const struct fit *fit, size_t i)
{
    struct resource resource = resource_of(inquiry, survey, i);
    return EVIDENCE(inquiry, .name = resource.name, .scope = fit->node->is->name,
                    .unit = resource.unit, .needed = fit->need.of[i], .used = fit->allocated.of[i],
                    .limit = fit->capacity.of[i]);
}

/* The most telling of these obstacles, as its bit. */
static unsigned main_obstacle(unsigned obstacles)
{
    unsigned beyond_memory = obstacles & ~((1U << SHARE_GRES) - 1);
    if (beyond_memory)
        return 0x80000000U >> __builtin_clz(beyond_memory);
    return obstacles & -obstacles;
}

static PB(Cause) obstacle_cause(const struct survey *survey, const struct fit *fit,
                                unsigned obstacle)
{
    switch (obstacle) {
    case OBSTACLE_FEATURES:
        return CAUSE(FEATURES);
    case OBSTACLE_UNAVAILABLE:
        return CAUSE(NODES_UNAVAILABLE);
    case OBSTACLE_RESERVED:
        return CAUSE(RESERVATION);
    case 1 << SHARE_MEMORY:
        return CAUSE(MEMORY);
    case 1 << SHARE_CPUS:
        return request_is_exclusive(&survey->request, survey->partition) &&
                       !(fit->lasting & obstacle)
                   ? CAUSE(NODES)
                   : CAUSE(CPUS);
    default:
        return CAUSE(GPUS);
    }
}

static const char *say_reserved(struct inquiry *inquiry, const Facts__Reservation *reservation)
{
    if (!reservation)
        return "is reserved";
    const char *purpose = reservation->maintenance ? "maintenance " : "";
    if (reservation->start_time <= inquiry->now)
        return SAY(inquiry, "is in %sreservation %s until %s", purpose, reservation->name,
                   say_time(inquiry, reservation->end_time));
    return SAY(inquiry, "is in %sreservation %s from %s, before the job's time limit would end",
               purpose, reservation->name, say_time(inquiry, reservation->start_time));
}

/* What follows the node's name in a sentence. */
static const char *say_obstacle(struct inquiry *inquiry, const struct survey *survey,
                                const struct fit *fit, unsigned obstacle)
{
    const Facts__Node *node = fit->node->is;
    if (obstacle == OBSTACLE_FEATURES)
        return SAY(inquiry, "lacks the features %s", survey->request.features);
    if (obstacle == OBSTACLE_UNAVAILABLE)
        return *node->reason ? SAY(inquiry, "is %s (%s)", node->state, node->reason)
                             : SAY(inquiry, "is %s", node->state);
    if (obstacle == OBSTACLE_RESERVED)
        return say_reserved(inquiry, fit->reservation);
    size_t i = g_bit_nth_lsf(obstacle, -1);
    struct resource resource = resource_of(inquiry, survey, i);
    const char *needed = say_amount(inquiry, &resource, fit->need.of[i]);
    const char *capacity = say_amount(inquiry, &resource, fit->capacity.of[i]);
    if (fit->lasting & obstacle)
        return SAY(inquiry, "has %s in all, and the job needs %s",
                   say_quantity(inquiry, &resource, fit->capacity.of[i]), needed);
    uint64_t unallocated = less_or_zero(fit->capacity.of[i], fit->allocated.of[i]);
    return SAY(inquiry, "has %s unallocated (%s of %s allocated), and the job needs %s",
               say_quantity(inquiry, &resource, unallocated),
               say_number(inquiry, fit->allocated.of[i]), capacity, needed);
}

static void list_node(struct inquiry *inquiry, const struct survey *survey, const struct fit *fit)
{
    PB(NodeFit) *node = pool_message(inquiry->pool, &PB_FN(node_fit__descriptor));
    POOL_APPEND(inquiry->pool, &inquiry->answer, nodes, node);
    node->name = fit->node->is->name;
    node->state = fit->node->is->state;
    node->os_free_memory_mb = fit->node->is->os_free_memory_mb;
    node->frees_time = fit->frees_time;
    node->text = "has room";
    for (unsigned rest = fit->obstacles; rest; rest &= ~main_obstacle(rest)) {
        const char *text = say_obstacle(inquiry, survey, fit, main_obstacle(rest));
        node->text = node->n_obstacles ? SAY(inquiry, "%s; %s", node->text, text) : (char *)text;
        POOL_APPEND(inquiry->pool, node, obstacles,
                    obstacle_cause(survey, fit, main_obstacle(rest)));
    }
    for (size_t i = 0; i < SHARE_GRES + survey->request.gres_count; i++)
        POOL_APPEND(inquiry->pool, node, resources, resource_evidence(inquiry, survey, fit, i));
}

static const char *headline(PB(Cause) cause, const char *noun, bool lasting)
{
    switch (cause) {
    case CAUSE(FEATURES):
        return "nodes with its features";
    case CAUSE(NODES_UNAVAILABLE):
        return "nodes in service";
    case CAUSE(RESERVATION):
        return "unreserved nodes";
    case CAUSE(NODES):
        return lasting ? "nodes" : "idle nodes";
    default:
        return noun;
    }
}

static char *advise_on_resource(struct inquiry *inquiry, const struct survey *survey,
                                const struct fit *fit, unsigned obstacle)
{
    size_t i = g_bit_nth_lsf(obstacle, -1);
    struct resource resource = resource_of(inquiry, survey, i);
    const char *name = fit->node->is->name;
    if (fit->lasting)
        return SAY(inquiry, "Ask for less, or use a partition whose nodes have more %s.",
                   resource.noun);
    uint64_t room = less_or_zero(fit->capacity.of[i], fit->allocated.of[i]);
    const char *advice = "It can start when running jobs end.";
    if (i == SHARE_MEMORY && !survey->request.memory_mb && !survey->request.memory_per_gpu_mb)
        advice = "It asks for all of a node's memory: give --mem to ask for less.";
    else if (obstacle_cause(survey, fit, obstacle) == CAUSE(NODES))
        advice = "It needs nodes to itself, so it can start when all their jobs have ended.";
    else if (room && fit->obstacles == obstacle)
        advice = SAY(inquiry, "With at most %s it would fit on %s now.",
                     say_quantity(inquiry, &resource, room), name);
    uint64_t os_free = fit->node->is->os_free_memory_mb;
    if (i != SHARE_MEMORY || os_free <= room)
        return (char *)advice;
    return SAY(inquiry,
               "%s The operating system reports %s MB free on %s, but Slurm counts what jobs asked "
               "for, not what they use.",
               advice, say_number(inquiry, os_free), name);
}

static void advise(struct inquiry *inquiry, const struct survey *survey, const struct fit *fit,
                   unsigned obstacle, PB(Finding) *finding)
{
    const Facts__Reservation *reservation = fit->reservation;
    if (obstacle == OBSTACLE_FEATURES) {
        finding->advice = "Change its --constraint, or use a partition that has such nodes.";
    } else if (obstacle == OBSTACLE_UNAVAILABLE) {
        finding->advice = fit->required ? "Let it use other nodes, or ask an administrator."
                                        : "Use another partition, or ask an administrator.";
    } else if (obstacle & OBSTACLE_RESOURCES) {
        finding->advice = advise_on_resource(inquiry, survey, fit, obstacle);
    } else if (reservation) {
        int64_t minutes = (reservation->start_time - inquiry->now) / 60;
        finding->clears_time = reservation->end_time;
        if (minutes > 0)
            finding->advice =
                SAY(inquiry, "With a time limit under %s minutes it would end before then.",
                    say_number(inquiry, minutes));
    }
}

/* When enough of the forecast nodes will have room, or 0. */
static int64_t room_time(const struct survey *survey)
{
    g_autoptr(GArray) times = g_array_new(false, false, sizeof(int64_t));
    int64_t required = 0;
    for (guint i = 0; i < survey->fits->len; i++) {
        const struct fit *fit = survey->fits->pdata[i];
        if (fit->frees_time)
            g_array_append_val(times, fit->frees_time);
        if (fit->required && fit->obstacles && !fit->frees_time)
            return 0;
        if (fit->required)
            required = MAX(required, fit->frees_time);
    }
    uint64_t missing = less_or_zero(survey->request.nodes, survey->with_room);
    if (missing > times->len)
        return 0;
    g_array_sort(times, compare_u64);
    return missing ? MAX(required, g_array_index(times, int64_t, missing - 1)) : required;
}

static bool memory_binds(const struct survey *survey)
{
    for (guint i = 0; i < survey->fits->len; i++) {
        const struct fit *fit = survey->fits->pdata[i];
        struct share room = fit_room(fit, !survey->fits_ever);
        if (!fit->lasting && request_cpus_in(&survey->request, &room) < room.of[SHARE_CPUS])
            return true;
    }
    return false;
}

/* The nodes that suit the job are too few, or have too few CPUs between them. */
static void report_total(struct inquiry *inquiry, const struct survey *survey)
{
    const struct request *request = &survey->request;
    const char *partition = survey->partition->name;
    PB(Finding) *finding;
    if (survey->capable < request->nodes) {
        finding =
            add_finding(inquiry, CAUSE(NODES),
                        "Not enough nodes: it needs %u, and partition %s has %u that it may use.",
                        request->nodes, partition, survey->capable);
        ADD_EVIDENCE(inquiry, finding, .name = "nodes", .needed = request->nodes,
                     .limit = survey->capable, .scope = SAY(inquiry, "partition %s", partition));
    } else {
        finding = add_finding(
            inquiry, CAUSE(CPUS),
            "Not enough CPUs%s: it needs %s, and the nodes that suit it have %s %s.",
            memory_binds(survey) ? " with the memory that each needs" : "",
            say_number(inquiry, request->cpus),
            say_number(inquiry, survey->fits_ever ? survey->cpus_now : survey->cpus_ever),
            survey->fits_ever ? "unallocated" : "in all");
        ADD_EVIDENCE(inquiry, finding, .name = "cpus", .needed = request->cpus,
                     .used = survey->cpus_ever - survey->cpus_now, .limit = survey->cpus_ever,
                     .scope = SAY(inquiry, "partition %s", partition));
    }
    finding->permanent = !survey->fits_ever;
    finding->advice = finding->permanent ? "Ask for less, or use a larger partition."
                                         : "It can start when running jobs end.";
}

/* The node that best shows why the job does not fit, or NULL if only the total does. */
static const struct fit *telling_node(const struct survey *survey)
{
    bool too_few =
        (survey->fits_ever ? survey->with_room : survey->capable) < survey->request.nodes;
    for (guint i = 0; i < survey->fits->len; i++) {
        const struct fit *fit = survey->fits->pdata[i];
        if (survey->fits_ever ? !fit->obstacles || fit->lasting : !fit->lasting)
            continue;
        bool only_short_of_cpus =
            fit->obstacles & (1 << SHARE_CPUS) && !(fit->obstacles & ~OBSTACLE_RESOURCES);
        if (too_few || fit->required || (survey->fits_ever && !only_short_of_cpus))
            return fit;
    }
    return NULL;
}

static void report_shortage(struct inquiry *inquiry, const struct survey *survey)
{
    const struct fit *fit = telling_node(survey);
    if (!fit) {
        report_total(inquiry, survey);
        return;
    }
    bool lasting = !survey->fits_ever;
    unsigned obstacle = main_obstacle(lasting ? fit->lasting : fit->obstacles);
    PB(Cause) cause = obstacle_cause(survey, fit, obstacle);
    size_t resource = obstacle & OBSTACLE_RESOURCES ? g_bit_nth_lsf(obstacle, -1) : SHARE_CPUS;
    const char *tally = "";
    if (survey->fits->len > 1)
        tally = SAY(inquiry, " Nodes %s: %u of %u; it needs %u.",
                    lasting ? "that could ever take it" : "with room",
                    lasting ? survey->capable : survey->with_room, survey->fits->len,
                    survey->request.nodes);
    PB(Finding) *finding =
        add_finding(inquiry, cause, "Not enough %s: %s %s.%s",
                    headline(cause, resource_of(inquiry, survey, resource).noun, lasting),
                    fit->node->is->name, say_obstacle(inquiry, survey, fit, obstacle), tally);
    finding->permanent = lasting;
    finding->clears_time = lasting ? 0 : room_time(survey);
    advise(inquiry, survey, fit, obstacle, finding);
    if (obstacle & OBSTACLE_RESOURCES)
        POOL_APPEND(inquiry->pool, finding, evidence,
                    resource_evidence(inquiry, survey, fit, resource));
    ADD_EVIDENCE(inquiry, finding, .name = "nodes", .needed = survey->request.nodes,
                 .used = survey->capable - survey->with_room, .limit = survey->capable,
                 .scope = SAY(inquiry, "partition %s", survey->partition->name));
}

static struct survey most_promising_survey(struct inquiry *inquiry)
{
    struct survey best = survey_partition(inquiry, inquiry->partitions->pdata[0]);
    for (guint i = 1; i < inquiry->partitions->len && !best.fits_now; i++) {
        struct survey next = survey_partition(inquiry, inquiry->partitions->pdata[i]);
        bool better = next.fits_now + next.fits_ever > best.fits_now + best.fits_ever;
        g_ptr_array_unref(better ? best.fits : next.fits);
        best = better ? next : best;
    }
    return best;
}

void check_nodes(struct inquiry *inquiry)
{
    if (!inquiry->partitions->len)
        return;
    if (inquiry->view->nodes_hidden || facts_now()->cluster->nodes_denied) {
        add_caveat(inquiry, "Nodes are private, so they were not looked at.");
        return;
    }
    struct survey survey = most_promising_survey(inquiry);
    /* Other causes aside, a busy cluster is no news about a job that is not yet in line. */
    bool in_line = !inquiry->answer.n_findings;
    inquiry->has_room = survey.fits_now;
    inquiry->answer.nodes_considered = survey.fits->len;
    inquiry->answer.nodes_with_room = survey.with_room;
    if (in_line || !survey.fits_ever) {
        size_t shown = MIN(survey.fits->len, inquiry->max_nodes);
        survey_forecast(inquiry, &survey, shown);
        for (size_t i = 0; i < shown; i++)
            list_node(inquiry, &survey, survey.fits->pdata[i]);
        if (!survey.fits_now && (survey.fits_ever || !survey.partition->guessed))
            report_shortage(inquiry, &survey);
        if (survey.partition->guessed)
            add_caveat(inquiry, "Some powered-down nodes have not been read yet.");
        if (survey.partition->oversubscribes)
            add_caveat(inquiry, "Its partition lets jobs share CPUs, which is not counted here.");
    }
    g_ptr_array_unref(survey.fits);
}
