#include "cache/survey.h"

#define WIDEST_GAP 100000

void survey_init(struct survey *survey)
{
    *survey = (struct survey){.owed = g_hash_table_new(NULL, NULL), .owes_table = true};
}

void survey_clear(struct survey *survey)
{
    g_hash_table_destroy(survey->owed);
}

bool survey_is_open(const struct survey *survey)
{
    return survey->owes_table || g_hash_table_size(survey->owed) > 0;
}

void survey_counter(struct survey *survey, struct store *store, uint32_t next_id, int64_t boot_time,
                    usec_t began)
{
    /* The counter wraps, and falls back after a crash. */
    if (boot_time != survey->boot_time || next_id < survey->next_id ||
        next_id - survey->next_id + g_hash_table_size(survey->owed) > WIDEST_GAP)
        survey->owes_table = true;
    for (uint32_t id = survey->next_id; id < next_id && !survey->owes_table; id++) {
        const struct family *family = store_resolve(store, id);
        if (!family || !family->held || family->verified < survey->counter_read)
            g_hash_table_add(survey->owed, GUINT_TO_POINTER(id));
    }
    survey->next_id = next_id;
    survey->boot_time = boot_time;
    survey->counter_read = began;
    /* A federation's jobs arrive with the ids of other clusters. */
    if (!store->cluster->federated)
        survey->proves = began;
}

void survey_state(struct survey *survey, struct store *store, const struct batch_family *family,
                  usec_t began)
{
    struct family *known = store_family(store, family->id);
    if (known && known->held && known->digest == family->digest)
        known->verified = began;
    else
        g_hash_table_add(survey->owed, GUINT_TO_POINTER(family->id));
}

void survey_states_done(struct survey *survey, struct store *store, usec_t began)
{
    for (size_t i = 0; i < store->held.length; i++) {
        const struct family *family = store->held.entries[i].value;
        if (family && family->verified < began)
            g_hash_table_add(survey->owed, GUINT_TO_POINTER(family->id));
    }
    survey->proves = survey->verifies = began;
}

void survey_loaded_id(struct survey *survey, uint32_t id)
{
    g_hash_table_remove(survey->owed, GUINT_TO_POINTER(id));
}

void survey_loaded_table(struct survey *survey)
{
    g_hash_table_remove_all(survey->owed);
    survey->owes_table = false;
}

void survey_conclude(struct survey *survey, struct store *store)
{
    if (survey_is_open(survey))
        return;
    survey->known_below = survey->next_id;
    store->proved = MAX(store->proved, survey->proves);
    store->verified = MAX(store->verified, survey->verifies);
}
