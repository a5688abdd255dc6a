#!/usr/bin/env bash
# Writes user/symbols/python/offsets.inc from CPython's headers, one folder for each version.
# usage: python-offsets.sh INCLUDE_FOLDER... >user/symbols/python/offsets.inc
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cat >"$work/offsets.c" <<'END'
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
#include <internal/pycore_frame.h>
#endif

#define AT(name, type, field) printf(" ." #name " = %zu,", offsetof(type, field))
#define SAID(name, field) AT(name, _Py_DebugOffsets, field)

int main(void) {
    printf("{%d, {", PY_MINOR_VERSION);
#if PY_MINOR_VERSION >= 13
    SAID(runtime_interpreters, runtime_state.interpreters_head);
    SAID(interpreter_next, interpreter_state.next);
    SAID(interpreter_threads, interpreter_state.threads_head);
    SAID(thread_next, thread_state.next);
    SAID(thread_interpreter, thread_state.interp);
    SAID(thread_id, thread_state.thread_id);
    SAID(thread_frame, thread_state.current_frame);
    SAID(frame_previous, interpreter_frame.previous);
    SAID(frame_code, interpreter_frame.executable);
    SAID(frame_instruction, interpreter_frame.instr_ptr);
    SAID(frame_owner, interpreter_frame.owner);
    SAID(code_name, code_object.name);
    SAID(code_qualified_name, code_object.qualname);
    SAID(code_file, code_object.filename);
    SAID(code_first_line, code_object.firstlineno);
    SAID(code_lines, code_object.linetable);
    SAID(code_units, code_object.co_code_adaptive);
    SAID(object_type, pyobject.ob_type);
    SAID(string_length, unicode_object.length);
    SAID(string_state, unicode_object.state);
    SAID(string_text, unicode_object.asciiobject_size);
    SAID(bytes_size, bytes_object.ob_size);
    SAID(bytes_data, bytes_object.ob_sval);
    SAID(interpreter_collector, interpreter_state.gc);
    SAID(collector_collecting, gc.collecting);
    SAID(gil_holder, interpreter_state.gil_runtime_state_holder);
#else
    AT(runtime_interpreters, _PyRuntimeState, interpreters.head);
    AT(interpreter_next, PyInterpreterState, next);
#if PY_MINOR_VERSION >= 11
    AT(interpreter_threads, PyInterpreterState, threads.head);
#else
    AT(interpreter_threads, PyInterpreterState, tstate_head);
#endif
    AT(thread_next, PyThreadState, next);
    AT(thread_interpreter, PyThreadState, interp);
    AT(thread_id, PyThreadState, thread_id);
#if PY_MINOR_VERSION >= 11
    AT(thread_frame, PyThreadState, cframe);
    printf(" .has_cframes = 1,");
    AT(cframe_frame, _PyCFrame, current_frame);
    AT(frame_previous, _PyInterpreterFrame, previous);
    AT(frame_code, _PyInterpreterFrame, f_code);
    AT(frame_instruction, _PyInterpreterFrame, prev_instr);
    AT(frame_owner, _PyInterpreterFrame, owner);
    AT(code_name, PyCodeObject, co_name);
    AT(code_qualified_name, PyCodeObject, co_qualname);
#else
    AT(thread_frame, PyThreadState, frame);
    AT(frame_previous, PyFrameObject, f_back);
    AT(frame_code, PyFrameObject, f_code);
    AT(frame_instruction, PyFrameObject, f_lasti);
    AT(code_name, PyCodeObject, co_name);
    AT(code_qualified_name, PyCodeObject, co_name);
#endif
    AT(code_file, PyCodeObject, co_filename);
    AT(code_first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION >= 10
    AT(code_lines, PyCodeObject, co_linetable);
#else
    AT(code_lines, PyCodeObject, co_lnotab);
#endif
#if PY_MINOR_VERSION >= 11
    AT(code_units, PyCodeObject, co_code_adaptive);
#endif
    AT(object_type, PyObject, ob_type);
    AT(string_length, PyASCIIObject, length);
    AT(string_state, PyASCIIObject, state);
    printf(" .string_text = %zu,", sizeof(PyASCIIObject));
    AT(bytes_size, PyVarObject, ob_size);
    AT(bytes_data, PyBytesObject, ob_sval);
    AT(interpreter_collector, PyInterpreterState, gc);
    AT(collector_collecting, struct _gc_runtime_state, collecting);
#if PY_MINOR_VERSION >= 12
    AT(gil_holder, PyInterpreterState, _gil.last_holder);
#else
    AT(gil_holder, _PyRuntimeState, ceval.gil.last_holder);
#endif
#endif
    puts("}},");
}
END

echo "// Written by tools/python-offsets.sh. From 3.13 on, each is the place in _Py_DebugOffsets where"
echo "// the process itself gives the offset."
for folder; do
    gcc -w -I"$folder" "$work/offsets.c" -o "$work/offsets"
    "$work/offsets" | sed -E 's/ = /=/g' | fold -sw 96 | sed -E 's/ $//; 2,$s/^/    /'
done
