/* SPDX-License-Identifier: MIT */
/*
 * Has a JVM sample its allocations for as long as the daemon says that a recording wants them. A
 * thread holds the connection, so the sampling also stops if the daemon dies. Nothing that goes
 * wrong here keeps the JVM from running.
 */
#include <jvmti.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agents/jvmti/class_name.h"
#include "agents/libjitprof/alloc.h"
#include "agents/libjitprof/offer.h"

/* The JVM's default. Each sample takes it through its slow path. */
#define INTERVAL (UINT32_C(512) << 10)
#define FIRST_ANSWER_MS 5000
#define RECONNECT_SECONDS 2

static jvmtiEnv *jvmti;
static JavaVM *vm;
static int daemon_fd = -1;

static void JNICALL on_allocation(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject object,
                                  jclass class, jlong size) {
    struct jitprof_wire_allocation allocation = {(uint64_t)size, INTERVAL, .in_runtime = true};
    char *signature;

    if ((*env)->GetClassSignature(env, class, &signature, NULL) == JVMTI_ERROR_NONE) {
        class_name_write(signature, allocation.class_name, sizeof(allocation.class_name));
        (*env)->Deallocate(env, (unsigned char *)signature);
    }
    alloc_report(&allocation);
}

static void set_sampling(bool on) {
    (*jvmti)->SetEventNotificationMode(jvmti, on ? JVMTI_ENABLE : JVMTI_DISABLE,
                                       JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, NULL);
}

static void subscribe(void) {
    struct jitprof_wire_header record = {JITPROF_WIRE_VERSION, JITPROF_WIRE_SAMPLER, 0,
                                         sizeof(record)};

    daemon_fd = offer_connect();
    if (daemon_fd >= 0)
        send(daemon_fd, &record, sizeof(record), MSG_NOSIGNAL);
}

/* Waits for the daemon's next word, and does what it says. */
static void obey(int timeout_ms) {
    struct pollfd daemon = {daemon_fd, POLLIN};
    char word = 0;

    if (daemon_fd < 0 || poll(&daemon, 1, timeout_ms) <= 0)
        return;
    if (recv(daemon_fd, &word, sizeof(word), 0) <= 0) {
        close(daemon_fd);
        daemon_fd = -1;
    }
    set_sampling(word == JITPROF_WIRE_START);
}

/* Only a thread that the JVM knows may call it. */
static void *listen_to_daemon(void *unused) {
    JavaVMAttachArgs arguments = {JNI_VERSION_1_8, "jitprof"};
    void *jni;

    if ((*vm)->AttachCurrentThreadAsDaemon(vm, &jni, &arguments) != JNI_OK)
        return NULL;
    for (;;) {
        obey(-1);
        if (daemon_fd < 0) {
            sleep(RECONNECT_SECONDS);
            subscribe();
        }
    }
}

/* The first answer is awaited, so that a recording has the program's first allocation. */
static void JNICALL start(jvmtiEnv *env, JNIEnv *jni, jthread thread) {
    pthread_t listener;

    (*jvmti)->SetHeapSamplingInterval(jvmti, INTERVAL);
    subscribe();
    obey(FIRST_ANSWER_MS);
    if (pthread_create(&listener, NULL, listen_to_daemon, NULL) == 0)
        pthread_detach(listener);
    else
        set_sampling(false);
}

/* False if this agent is there already, or the JVM is too old, or another agent samples. */
static bool prepare(JavaVM *loader) {
    const jvmtiCapabilities wanted = {.can_generate_sampled_object_alloc_events = 1};
    const jvmtiEventCallbacks callbacks = {.VMInit = start, .SampledObjectAlloc = on_allocation};

    if (vm)
        return false;
    vm = loader;
    return (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_11) == JNI_OK &&
           (*jvmti)->AddCapabilities(jvmti, &wanted) == JVMTI_ERROR_NONE &&
           (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks)) == JVMTI_ERROR_NONE;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *loader, char *options, void *reserved) {
    if (prepare(loader))
        (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, NULL);
    return JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *loader, char *options, void *reserved) {
    if (prepare(loader))
        start(jvmti, NULL, NULL);
    return JNI_OK;
}
