-- The steps of load plan runs, and the sessions they started.
SELECT l.I_LP_INST, l.NB_RUN, l.I_LP_STEP, d.PAR_I_LP_STEP, d.LP_STEP_NAME, d.LP_STEP_TYPE,
       l.SESS_NO,
       l.NB_ROW, l.NB_INS, l.NB_UPD, l.NB_DEL, l.NB_ERR,
       TO_CHAR(l.START_DATE, 'YYYY-MM-DD HH24:MI:SS') AS START_DATE,
       TO_CHAR(l.END_DATE, 'YYYY-MM-DD HH24:MI:SS') AS END_DATE,
       l.DURATION, l.STATUS, l.RETURN_CODE,
       l.ERROR_MESSAGE
FROM SNP_LPI_STEP_LOG l
JOIN SNP_LPI_STEP d ON d.I_LP_INST = l.I_LP_INST AND d.I_LP_STEP = l.I_LP_STEP;
