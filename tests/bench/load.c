/* A gRPC load generator for 127.0.0.1. Unlike h2load it varies the request, keeps replies for
 * checking, and times a change's way to many streams.
 *
 * Usage: bench-load PORT TOKENS REQUESTS CONNECTIONS calls SECONDS RATE MAX_CALLS SAMPLES
 *        bench-load PORT TOKENS REQUESTS CONNECTIONS streams SECONDS COUNT
 * Connections take turns with the comma-separated TOKENS.
 * REQUESTS holds, for each request, a path, a NUL and a gRPC frame. It prints `{}` once connected.
 * `calls` then waits for a line on standard input, keeps one call in flight on each connection, and
 * prints figures. `streams` reads words, and prints when the first and last stream brought each. */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <nghttp2/nghttp2.h>
#include <openssl/ssl.h>

#define FRAME_HEADER 5
#define SAMPLE_EVERY 97
#define MAX_SAMPLES 300
#define MAX_LATENCIES (1 << 23)
#define WORD_SIZE 32
#define DRAIN_SECONDS 60

struct request {
    const char *path;
    const uint8_t *frame;
    size_t size;
};

struct connection {
    SSL *tls;
    nghttp2_session *session;
    struct connection *next_idle;
    char *authorization;
};

struct call {
    struct connection *connection;
    size_t request, sent;
    double started;
    bool ok;
    FILE *sample;
    char *reply;
    size_t reply_size;
    unsigned heard;       /* the number of the last word that this stream brought */
    char tail[WORD_SIZE]; /* a word may span two chunks */
};

static struct request *requests;
static size_t request_count, started, finished, errors, bytes;
static struct connection *first_idle, *last_idle;
static float latencies[MAX_LATENCIES];
static FILE *samples;
static int poller;
static char word[WORD_SIZE];
static unsigned word_number;
static size_t heard;
static double first_heard;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((returns_nonnull)) static void *must(void *pointer)
{
    if (!pointer)
        err(1, "cannot go on");
    return pointer;
}

static void read_requests(const char *path)
{
    int fd = open(path, O_RDONLY);
    off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    const char *at = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (at == MAP_FAILED)
        err(1, "%s", path);
    requests = must(calloc(size / FRAME_HEADER, sizeof *requests));
    for (const char *end = at + size; at < end; request_count++) {
        const uint8_t *frame = (const uint8_t *)at + strlen(at) + 1;
        uint32_t length;
        memcpy(&length, frame + 1, sizeof length);
        requests[request_count] = (struct request){at, frame, FRAME_HEADER + ntohl(length)};
        at = (const char *)frame + requests[request_count].size;
    }
}

static void make_idle(struct connection *connection)
{
    connection->next_idle = NULL;
    *(first_idle ? &last_idle->next_idle : &first_idle) = connection;
    last_idle = connection;
}

/* nghttp2 fixes the callbacks' parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static ssize_t give_body(nghttp2_session *session, int32_t id, uint8_t *buffer, size_t room,
                         uint32_t *flags, nghttp2_data_source *source, void *user)
{
    struct call *call = source->ptr;
    const struct request *request = &requests[call->request];
    size_t size = request->size - call->sent < room ? request->size - call->sent : room;
    memcpy(buffer, request->frame + call->sent, size);
    if ((call->sent += size) == request->size)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)size;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t size, uint8_t flags, void *user)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (call && strcmp((const char *)name, "grpc-status") == 0)
        call->ok = size == 1 && *value == '0';
    else if (strcmp((const char *)name, "grpc-message") == 0 && size && !errors)
        warnx("first refusal: %s", (const char *)value);
    return 0;
}

static void listen_for_word(struct call *call, const uint8_t *data, size_t size)
{
    char seam[2 * WORD_SIZE];
    size_t part = size < WORD_SIZE ? size : WORD_SIZE;
    memcpy(mempcpy(seam, call->tail, WORD_SIZE), data, part);
    memcpy(call->tail, size < WORD_SIZE ? (const void *)(seam + part) : data + size - part,
           WORD_SIZE);
    if (call->heard == word_number || (!memmem(data, size, word, strlen(word)) &&
                                       !memmem(seam, WORD_SIZE + part, word, strlen(word))))
        return;
    call->heard = word_number;
    if (!heard++)
        first_heard = now();
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size, void *user)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, id);
    bytes += size;
    if (call->sample)
        fwrite(data, 1, size, call->sample);
    if (word_number)
        listen_for_word(call, data, size);
    return 0;
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t code, void *user)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, id);
    if (word_number)
        errx(1, "a stream ended");
    latencies[finished++] = (float)(now() - call->started);
    errors += !call->ok;
    if (call->sample) {
        fclose(call->sample);
        if (call->ok) {
            fwrite(&(uint32_t){htonl(call->request)}, sizeof(uint32_t), 1, samples);
            fwrite(call->reply, 1, call->reply_size, samples);
        }
        free(call->reply);
    }
    make_idle(call->connection);
    free(call);
    return 0;
}

static void flush(struct connection *connection)
{
    static uint8_t out[1 << 17];
    for (bool more = true; more;) {
        size_t size = 0;
        const uint8_t *data;
        ssize_t length = 0;
        while (size < sizeof out / 2 &&
               (length = nghttp2_session_mem_send(connection->session, &data)) > 0) {
            memcpy(out + size, data, length);
            size += length;
        }
        more = length > 0;
        for (int done; size && (done = SSL_write(connection->tls, out, (int)size)) <= 0;)
            if (SSL_get_error(connection->tls, done) != SSL_ERROR_WANT_WRITE)
                errx(1, "a connection broke");
    }
}

static void receive(struct connection *connection)
{
    static uint8_t in[1 << 15];
    do {
        int size = SSL_read(connection->tls, in, sizeof in);
        if (size <= 0 && SSL_get_error(connection->tls, size) == SSL_ERROR_WANT_READ)
            break;
        if (size <= 0 || nghttp2_session_mem_recv(connection->session, in, size) < 0)
            errx(1, "a connection broke");
    } while (SSL_has_pending(connection->tls));
}

static void poll_once(int timeout_ms)
{
    struct epoll_event events[64];
    int count = epoll_wait(poller, events, 64, timeout_ms);
    for (int i = 0; i < count; i++) {
        receive(events[i].data.ptr);
        flush(events[i].data.ptr);
    }
}

static void start_call(struct connection *connection)
{
    struct call *call = must(calloc(1, sizeof *call));
    *call = (struct call){connection, started % request_count, .started = now()};
    if (samples && started % SAMPLE_EVERY == 0 && started / SAMPLE_EVERY < MAX_SAMPLES)
        call->sample = must(open_memstream(&call->reply, &call->reply_size));
    started++;
    const char *const pairs[][2] = {
        {":method", "POST"},
        {":scheme", "https"},
        {":path", requests[call->request].path},
        {":authority", "localhost"},
        {"content-type", "application/grpc"},
        {"te", "trailers"},
        {"authorization", connection->authorization ? connection->authorization : ""},
    };
    nghttp2_nv headers[sizeof pairs / sizeof *pairs];
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        headers[i] = (nghttp2_nv){(uint8_t *)pairs[i][0], (uint8_t *)pairs[i][1],
                                  strlen(pairs[i][0]), strlen(pairs[i][1])};
    size_t count = sizeof pairs / sizeof *pairs - !connection->authorization;
    nghttp2_submit_request(connection->session, NULL, headers, count,
                           &(nghttp2_data_provider){{.ptr = call}, give_body}, call);
    flush(connection);
}

static void open_connection(struct connection *connection, SSL_CTX *context, long port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        err(1, "cannot connect");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    connection->tls = must(SSL_new(context));
    SSL_set_fd(connection->tls, fd);
    if (SSL_connect(connection->tls) != 1)
        errx(1, "the TLS handshake failed");
    fcntl(fd, F_SETFL, O_NONBLOCK);
    nghttp2_session_callbacks *callbacks;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_session_client_new(&connection->session, callbacks, NULL);
    nghttp2_session_callbacks_del(callbacks);
    const nghttp2_settings_entry window = {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 1 << 24};
    nghttp2_submit_settings(connection->session, 0, &window, 1);
    nghttp2_session_set_local_window_size(connection->session, 0, 0, 1 << 30);
    flush(connection);
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.ptr = connection}});
    make_idle(connection);
    poll_once(0);
}

static int by_value(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static void run_calls(double seconds, double rate, size_t max_calls)
{
    if (getchar() == EOF)
        exit(1);
    max_calls = max_calls && max_calls < MAX_LATENCIES ? max_calls : MAX_LATENCIES;
    double begin = now(), elapsed = 0;
    while ((elapsed < seconds && started < max_calls) || finished < started) {
        while (first_idle && elapsed < seconds && started < max_calls &&
               (rate == 0 || (double)started <= elapsed * rate)) {
            struct connection *connection = first_idle;
            first_idle = connection->next_idle;
            start_call(connection);
        }
        poll_once(rate == 0 ? 100 : 1);
        if ((elapsed = now() - begin) > seconds + DRAIN_SECONDS)
            errx(1, "%zu calls were never answered", started - finished);
    }
    fclose(samples);
    qsort(latencies, finished, sizeof *latencies, by_value);
    printf("{\"calls\":%zu,\"errors\":%zu,\"seconds\":%f,\"bytes\":%zu,\"p50\":%f,\"p99\":%f}\n",
           finished, errors, elapsed, bytes, latencies[finished / 2],
           latencies[finished * 99 / 100]);
}

/* The streams open at the first word, which their first messages must hold. */
static void run_streams(struct connection *connections, size_t connection_count, double seconds,
                        size_t count)
{
    while (scanf("%31s", word) == 1) {
        word_number++;
        heard = 0;
        for (double end = now() + seconds; heard < count; poll_once(100)) {
            if (now() > end)
                errx(1, "only %zu of %zu streams brought %s", heard, count, word);
            while (started < count && started - heard < 200)
                start_call(&connections[started % connection_count]);
        }
        printf("{\"first\":%f,\"last\":%f}\n", first_heard, now());
    }
}

int main(int argc, char **argv)
{
    bool is_calls = argc == 10 && strcmp(argv[5], "calls") == 0;
    if (!is_calls && (argc != 8 || strcmp(argv[5], "streams") != 0))
        errx(2, "for usage, see the top of tests/bench/load.c");
    signal(SIGPIPE, SIG_IGN);
    setlinebuf(stdout);
    read_requests(argv[3]);
    poller = epoll_create1(0);
    SSL_CTX *context = must(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_alpn_protos(context, (const uint8_t *)"\2h2", 3);
    SSL_CTX_set_read_ahead(context, 1);
    size_t count = strtoul(argv[4], NULL, 10);
    if (!count || !request_count)
        errx(2, "it takes a connection and a request");
    struct connection *connections = must(calloc(count, sizeof *connections));
    const char *token = argv[2];
    for (size_t i = 0; i < count; i++) {
        int length = (int)strcspn(token, ",");
        if (length && asprintf(&connections[i].authorization, "Bearer %.*s", length, token) < 0)
            err(1, "asprintf");
        token = token[length] ? token + length + 1 : argv[2];
        open_connection(&connections[i], context, strtol(argv[1], NULL, 10));
    }
    puts("{}");
    double seconds = strtod(argv[6], NULL);
    if (is_calls) {
        samples = must(fopen(argv[9], "we"));
        run_calls(seconds, strtod(argv[7], NULL), strtoul(argv[8], NULL, 10));
    } else {
        run_streams(connections, count, seconds, strtoul(argv[7], NULL, 10));
    }
    return 0;
}
