/* The native method of Scenes.java. It works for a while, then calls back into Java. */
#include <jni.h>

JNIEXPORT void JNICALL Java_Scenes_down(JNIEnv *env, jclass class, jint steps);

JNIEXPORT void JNICALL Java_Scenes_down(JNIEnv *env, jclass class, jint steps) {
    for (jint step = 0; step < 3 * steps; step++)
        __asm__ volatile("" : "+r"(step));
    (*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, "up", "()V"));
    /* Keeps the call from becoming a jump. */
    __asm__ volatile("" ::: "memory");
}
