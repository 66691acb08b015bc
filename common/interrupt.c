#include "common/interrupt.h"

#include "common/runtime.h"

#include <dlfcn.h>
#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    POLL_INTERVAL_MS = 100
};

/* Python's C API, where the process has it. */
static struct {
    bool is_complete;
    void *(*PyGILState_GetThisThreadState)(void);
    void *(*PyInterpreterState_Main)(void);
    void *(*PyInterpreterState_ThreadHead)(void *interpreter);
    void *(*PyThreadState_Next)(void *thread);
    int (*Py_IsInitialized)(void);
    int (*PyGILState_Check)(void);
    int (*PyGILState_Ensure)(void);
    void (*PyGILState_Release)(int state);
    int (*PyOS_InterruptOccurred)(void);
    void (*PyErr_SetInterrupt)(void);
    void *(*PyErr_Occurred)(void);
    void (*PyErr_Clear)(void);
    void *(*PySys_GetObject)(const char *name);
    void *(*PyDict_GetItemString)(void *dictionary, const char *key);
    void *(*PyObject_GetAttrString)(void *object, const char *name);
    void *(*PyObject_CallMethod)(void *object, const char *name, const char *format, ...);
    void (*Py_DecRef)(void *object);
} python;

static _Thread_local struct watch {
    unsigned depth;
    bool is_decided; /* whether the host can be asked, which costs system calls */
    bool can_ask;
    bool has_signal; /* a handler of SIGINT has cut a sleep short */
    uint64_t next_poll;
} watch;

static atomic_bool is_pending;
static sem_t woken; /* only the main thread waits for it */

static void forget_parent(void)
{
    is_pending = false;
}

RUNTIME_PART(.level = RUNTIME_LEAF, .in_child = forget_parent)

#define FIND(name) (python.name = (__typeof__(python.name))dlsym(RTLD_DEFAULT, #name))

static void find_python(void)
{
    python.is_complete =
        FIND(PyGILState_GetThisThreadState) && FIND(PyInterpreterState_Main) &&
        FIND(PyInterpreterState_ThreadHead) && FIND(PyThreadState_Next) && FIND(Py_IsInitialized) &&
        FIND(PyGILState_Check) && FIND(PyGILState_Ensure) && FIND(PyGILState_Release) &&
        FIND(PyOS_InterruptOccurred) && FIND(PyErr_SetInterrupt) && FIND(PyErr_Occurred) &&
        FIND(PyErr_Clear) && FIND(PySys_GetObject) && FIND(PyDict_GetItemString) &&
        FIND(PyObject_GetAttrString) && FIND(PyObject_CallMethod) && FIND(Py_DecRef) &&
        sem_init(&woken, 0, 0) == 0;
}

static uint64_t milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void interrupt_watch(void)
{
    watch.depth++;
}

void interrupt_unwatch(void)
{
    if (--watch.depth > 0)
        return;
    if (watch.can_ask)
        is_pending = false;
    watch = (struct watch){0};
}

bool interrupt_is_pending(void)
{
    return is_pending;
}

bool interrupt_is_watched(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (watch.depth > 0 && !watch.is_decided) {
        pthread_once(&once, find_python);
        watch.is_decided = true;
        watch.can_ask = python.is_complete && python.Py_IsInitialized() &&
                        python.PyGILState_GetThisThreadState() && syscall(SYS_gettid) == getpid();
        watch.next_poll = milliseconds() + POLL_INTERVAL_MS;
    }
    return watch.can_ask && !is_pending;
}

/* Another thread may hold Python's lock while it waits for HDF5's, which this one holds. */
static bool can_take_lock(void)
{
    void *thread = python.PyGILState_GetThisThreadState();
    return python.PyGILState_Check() ||
           (python.PyInterpreterState_ThreadHead(python.PyInterpreterState_Main()) == thread &&
            !python.PyThreadState_Next(thread));
}

/* A program with a handler of its own may mean to go on. */
static bool raises_on_signal(void)
{
    void *modules = python.PySys_GetObject("modules");
    void *module = modules ? python.PyDict_GetItemString(modules, "_signal") : NULL;
    void *usual = module ? python.PyObject_GetAttrString(module, "default_int_handler") : NULL;
    void *handler = usual ? python.PyObject_CallMethod(module, "getsignal", "i", SIGINT) : NULL;
    bool raises = handler && handler == usual;
    python.Py_DecRef(usual);
    python.Py_DecRef(handler);
    python.PyErr_Clear();
    return raises;
}

void interrupt_poll(void)
{
    uint64_t now = milliseconds();
    if (now < watch.next_poll && !watch.has_signal)
        return;
    watch.next_poll = now + POLL_INTERVAL_MS;
    if (!watch.has_signal && !can_take_lock())
        return;
    watch.has_signal = false;
    int state = python.PyGILState_Ensure();
    if (!python.PyErr_Occurred() && raises_on_signal() && python.PyOS_InterruptOccurred()) {
        python.PyErr_SetInterrupt(); /* asking has cleared it */
        is_pending = true;
    }
    python.PyGILState_Release(state);
}

/* Other signals wait meanwhile, so that only Ctrl-C cuts the sleep short. */
void interrupt_sleep(void)
{
    struct timespec until = {.tv_sec = (time_t)(watch.next_poll / 1000),
                             .tv_nsec = (long)(watch.next_poll % 1000) * 1000000};
    sigset_t others, before;
    sigfillset(&others);
    sigdelset(&others, SIGINT);
    pthread_sigmask(SIG_BLOCK, &others, &before);
    watch.has_signal |= sem_clockwait(&woken, CLOCK_MONOTONIC, &until) < 0 && errno == EINTR;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void interrupt_wake(void)
{
    sem_post(&woken);
}
