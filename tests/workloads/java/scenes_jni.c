/* The native methods of Scenes.java. They work for a while, then call back into Java. */
#include <jni.h>

JNIEXPORT void JNICALL Java_Scenes_down(JNIEnv *env, jclass class, jint steps);
JNIEXPORT void JNICALL Java_Scenes_blind(JNIEnv *env, jclass class, jint steps);

static inline __attribute__((always_inline)) void work(JNIEnv *env, jclass class, jint steps) {
    for (jint step = 0; step < 3 * steps; step++)
        __asm__ volatile("" : "+r"(step));
    (*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, "up", "()V"));
    /* Keeps the call from becoming a jump. */
    __asm__ volatile("" ::: "memory");
}

JNIEXPORT void JNICALL Java_Scenes_down(JNIEnv *env, jclass class, jint steps) {
    work(env, class, steps);
}

/* No walker can leave this one: its table says that its frame is at address 0. */
JNIEXPORT void JNICALL Java_Scenes_blind(JNIEnv *env, jclass class, jint steps) {
    __asm__ volatile(".cfi_escape 0x0f, 1, 0x30" ::: "memory");
    work(env, class, steps);
}
