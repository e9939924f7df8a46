/* One destination's thread, and what it shares with the rest of the relay. */
#pragma once

#include <pthread.h>

#include "outbox/step.h"

struct gate {
    bool open;
    bool stopping;
    int64_t first_head;
    uint64_t openings;
    uint64_t closings;
};

struct dispatch {
    /* Fixed while the threads run. */
    struct state *state;
    const struct stop *stop;
    int64_t settle_ms;
    delivery_listener *listener;
    void *context;

    pthread_mutex_t mutex; /* For the gate and each queue's report. */
    pthread_cond_t changed;
    struct gate gate;
};

struct queue_report {
    bool at_rest;       /* It has nothing more that `once` should wait for, */
    uint64_t openings;  /* as of this opening of the gate. */
    struct error error; /* Why it rests short of its end; ERROR_NONE otherwise. */
};

struct queue {
    struct dispatch *dispatch;
    struct destination destination;
    pthread_t thread;
    struct queue_report report;
};

/* The thread's body; ends once the gate is stopping. */
void *queue_run(void *queue);

/* Waits, with the mutex held, for a change or for that long. */
void dispatch_wait(struct dispatch *dispatch, int64_t duration_ms);
